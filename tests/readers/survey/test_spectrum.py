"""The layout `spectrum`."""

import pytest

from app.core.errors import LevyError
from tests.support.tables import tally_table


def read_spectrum(table, **fields):
    spectrum = tally_table(table, "spectrum", **fields)["spectrum"]
    return dict(zip(spectrum["frequencies"].tolist(), spectrum["feature_counts"].tolist(), strict=True))


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        ("r,features\n1,46000000\n2,7\n5,1\n", {}),
        ("1 46000000\n2 7\n5 1\n", {}),
        ("AC\tsites\n5\t1\n0\t99\n1\t4.6e7\n3\t0\n2\t7\n", {}),
        ('"","Var1","Freq"\n"1",1,46000000\n"2",2,7\n"3",5,1\n', {}),
        ("r,afr,eur\n1,3,46000000\n2,1,7\n5,0,1\n", {"value_column": "eur"}),
        ("pop,r,n\nx,1,46000000\nx,2,7\nx,5,1\ny,1,3\n", {"where": "pop=x"}),
        ("46000000 1\n7 2\n1 5\n", {"value_column": "1"}),
    ],
)
def test_a_spectrum_is_not_expanded(table, fields):
    assert read_spectrum(table, **fields) == {1: 46_000_000, 2: 7, 5: 1}


def test_observations_is_present_only_if_given():
    assert tally_table("1,4\n2,1\n", "spectrum", observations=9)["observations"] == 9
    assert "observations" not in tally_table("1,4\n2,1\n", "spectrum")


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        ("r,n\n1,4\n1,2\n", {}, "Row 3.*twice"),
        ("r,n\n1,4\n10+,2\n", {}, "not a number"),
        ("r,n\n1,0.5\n", {}, "not a whole number"),
        ("r,n\n1,4\n2,\n", {}, "not a whole number"),
        ("r,n\n1,4\nTotal,4\n", {}, "totals"),
        ("r,n\n1,4\n9,1\n", {"observations": 5}, "exceeds observations"),
        ("40 1\n7 2\n1 5\n", {}, "comes second"),
        ("r,a,b\n1,4,4\n", {}, "value_column"),
    ],
)
def test_an_invalid_spectrum_is_rejected(table, fields, message):
    with pytest.raises(LevyError, match=message):
        read_spectrum(table, **fields)


def test_observations_is_only_for_a_spectrum():
    with pytest.raises(LevyError, match="observations is not for the layout"):
        tally_table("plot,oak\nA,1\n", observations=3)
