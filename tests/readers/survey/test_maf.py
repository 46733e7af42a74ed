"""A MAF's own conventions: variants outside genes, and samples that were sequenced and have no variant."""

import pytest

from app.core.errors import LevyError
from tests.support.tables import read_incidences

HEADER = "Hugo_Symbol\tTumor_Sample_Barcode\tCenter\tStart_Position\n"
VARIANTS = HEADER + "TP53\ts1\teast\t10\nUnknown\ts1\teast\t20\nUnknown\ts2\twest\t30\nTP53\ts3\twest\t10\n"
SEQUENCED = "#sequenced_samples: s1 s2 s3 s4 s5\n"


def test_unknown_is_no_gene():
    assert read_incidences(VARIANTS) == (3, {"TP53": 2})
    assert read_incidences(VARIANTS, keep="Unknown") == (3, {"TP53": 2, "Unknown": 2})


def test_a_variant_outside_genes_is_a_feature_where_its_position_names_it():
    result = read_incidences(VARIANTS + "Unknown\ts3\twest\t\n", feature_column=["Hugo_Symbol", "Start_Position"])
    assert result == (3, {"TP53 | 10": 2, "Unknown | 20": 1, "Unknown | 30": 1})


def test_unknown_is_a_placeholder_in_other_columns():
    assert read_incidences(VARIANTS.replace("east", "Unknown"), feature_column="Center") == (3, {"west": 2})


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        ("#version 2.4\n" + SEQUENCED + VARIANTS, {}),
        (SEQUENCED + VARIANTS, {"header_row": 2}),
        ("#Sequenced_Samples:s1  s2 s3 s4 s5 s5\t\t\t\n" + VARIANTS, {}),
        (SEQUENCED.replace("#", "## ") + VARIANTS, {}),
        (SEQUENCED.replace(" ", "\t") + VARIANTS, {}),
        ("#sequenced_samples: s1 s2 s3 s4\n" + VARIANTS + "#sequenced_samples:\ts5\n" + HEADER, {}),
    ],
)
def test_sequenced_samples_are_observations(table, fields):
    assert read_incidences(table, **fields) == (5, {"TP53": 2})


def test_a_condition_on_samples_applies_to_those_listed():
    table = SEQUENCED + VARIANTS
    assert read_incidences(table, where=["Tumor_Sample_Barcode!=s1", "Tumor_Sample_Barcode!=s4"]) == (3, {"TP53": 1})
    assert read_incidences(table, where=["Tumor_Sample_Barcode=s1", "Tumor_Sample_Barcode=s4"]) == (2, {"TP53": 1})


@pytest.mark.parametrize(
    ("comment", "fields", "message", "observations"),
    [
        (SEQUENCED, {"where": "Center=west"}, "Row 1 lists 's4', 's5', with no row", [4, 2]),
        ("#sequenced_samples: S1 S2 S3\n", {}, "lacks others", [6, 3]),
        (SEQUENCED, {"observation_column": "Center"}, "Remove observation_column", [5, 2]),
    ],
)
def test_listed_samples_that_may_not_belong_are_asked_about(comment, fields, message, observations):
    with pytest.raises(LevyError, match=message) as error:
        read_incidences(comment + VARIANTS, **fields)
    remedies = error.value.members["remedies"]
    assert [read_incidences(comment + VARIANTS, **fields | remedy)[0] for remedy in remedies] == observations
