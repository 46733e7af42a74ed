"""Any input gives a result or a client error, at a bounded cost."""

import gzip
import random
import tracemalloc
from contextvars import copy_context
from threading import Event

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.cancellation import CancelledError, cancellation_event
from app.core.errors import LevyError, LimitExceededError, TableParseError
from app.readers import estimate_peak_memory, read_table
from app.readers.containers import text
from app.readers.delimited import rows
from app.readers.values import names
from app.schemas.common.table_form import TableForm
from tests.support.tables import tally_table

MIB = 1 << 20


@pytest.fixture
def get_traced_peak():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("unit", "message"), [(b"1," * 511 + b"1\n", "expands"), (b"\n" * 1024, "rows"), (b"1," * 512, "Row 1")]
)
def test_a_gzip_bomb_is_rejected_in_bounded_memory(get_traced_peak, unit, message):
    with pytest.raises(LimitExceededError, match=message):
        tally_table(gzip.compress(unit * 1024) * 1000, max_bytes=64 * MIB)
    assert get_traced_peak() < 16 * MIB


@pytest.mark.parametrize("cut", [3, 15, -4])
def test_a_gzip_that_is_truncated_is_rejected(cut):
    with pytest.raises(TableParseError, match="cut short"):
        tally_table(gzip.compress(b"plot,a\nA,1\n")[:cut])


def test_limits_on_names_rows_and_columns(monkeypatch):
    monkeypatch.setattr(names, "MAX_NAMES", 2)
    monkeypatch.setattr(text, "MAX_ROWS", 4)
    monkeypatch.setattr(rows, "_MAX_BLOCK_CELLS", 1000)
    assert tally_table("plot,a,b\nA,1,1\nB,1,1\n\n")["labels"] == ["a", "b"]
    for table, message in [
        ("plot,a,b,c\nA,1,1,1\n", "2 names"),
        ("plot,a\nA,1\nB,1\nC,1\n", "2 names"),
        ("a,b\n" + "1,1\n" * 4, "rows"),
        ("a,b\n" + "1," * 2000, "Row 2"),
    ]:
        with pytest.raises(LimitExceededError, match=message):
            tally_table(table)


def test_the_estimate_grows_faster_than_the_memory_of_short_names(get_traced_peak):
    content = ("plot,species\n" + "".join(f"{row:x},{row:x}\n" for row in range(40_000))).encode()
    tally_table("plot,species\nA,oak\n", "long")
    before = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    tally_table(content, "long")
    assert get_traced_peak() - before < estimate_peak_memory(content, 256 * MIB) - estimate_peak_memory(b"", 256 * MIB)
    assert estimate_peak_memory(gzip.compress(content), 256 * MIB) == estimate_peak_memory(content, 256 * MIB)


def test_the_largest_estimate_fits_the_default_budget():
    assert 1024 * MIB < estimate_peak_memory(gzip.compress(bytes(MIB)) * 1000, 256 * MIB) < 1400 * MIB


def test_reading_stops_when_cancelled():
    signal = Event()
    signal.set()
    context = copy_context()
    context.run(cancellation_event.set, signal)
    with pytest.raises(CancelledError):
        context.run(tally_table, "a,b\n" + "1,0\n" * 50_000)


FRAGMENTS = [*',,,;\t \n\n\n\r"#01.-aé\0\ufeff\\', "plot", "species", "plot,species\n", "1,234", "total", "sep="]
LAYOUTS = st.sampled_from(["observations_in_rows", "observations_in_columns", "long", "abundances", "frequencies"])


def count_consistent_features(table, layout, **fields):
    """Return the number of features after checking the counts against each other, or 0 after a client error."""
    try:
        data = tally_table(table, layout, **fields)
    except LevyError:
        return 0
    assert len(set(data["labels"])) == len(data["incidences"]) == len(data.get("totals", data["labels"]))
    assert all(1 <= incidence <= data["observations"] for incidence in data["incidences"])
    return len(data["labels"])


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)
    | st.tuples(st.sampled_from([b"", b"\x1f\x8b", b"PK\x03\x04", b"\xff\xfe"]), st.binary()).map(b"".join),
    LAYOUTS,
    st.sampled_from([None, True, False]),
)
def test_arbitrary_bytes_cause_no_internal_error(table, layout, has_names):
    count_consistent_features(table, layout, first_column_is_names=has_names)


@pytest.mark.parametrize(
    ("layout", "table"),
    [
        ("observations_in_rows", "plot,oak,ash,elm\nA,1,0,2\nB,0,3,1\nC,4,0,0\n"),
        ("observations_in_columns", "species,A,B,C\noak,1,0,2\nash,0,3,1\nelm,4,0,0\n"),
        ("long", "plot,species,n\nA,oak,1\nA,ash,2\nB,oak,3\nC,elm,1\n"),
    ],
)
def test_a_corrupted_table_gives_consistent_counts_or_a_client_error(layout, table):
    generator = random.Random(0)
    feature_counts = []
    for _ in range(100):
        start = generator.randrange(len(table))
        corrupted = table[:start] + generator.choice(FRAGMENTS) + table[start + generator.randrange(3) :]
        feature_counts.append(count_consistent_features(corrupted, layout))
    # Both outcomes occur, so the checks above see real counts.
    assert 20 < sum(count >= 3 for count in feature_counts) < 100


def test_the_row_limit_stops_reading_early(get_traced_peak):
    content = gzip.compress(b"unit,time\n") + gzip.compress(b"a,1\n" * 90_000) * 100
    table = read_table(TableForm(file=content), 256 * MIB, max_rows=1000)
    with pytest.raises(LimitExceededError, match="limit of 1,000 rows"):
        table.read_columns(time_column="time")
    assert get_traced_peak() < 64 * MIB
