"""VCF: samples are observations, and alternate alleles are features."""

import gzip
import re
from collections import Counter

import numpy as np
import pytest

from app.core.errors import LevyError
from app.readers import read_presences
from app.schemas.species.tally import TallyForm
from tests.support.tables import follow_remedies, read_incidences, read_totals, tally_table

HEADER = "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"


def make_vcf(*sites, names="a b c"):
    """Each site is its position, its ALT, its genotypes, and optionally its QUAL and FILTER."""
    lines = [HEADER + "\t".join(names.split())]
    for position, alternates, genotypes, *rest in sites:
        quality, status = rest or (".", "PASS")
        fixed = ["1", str(position), ".", "A", alternates, str(quality), status, 'X="q', "GT:DP"]
        lines.append("\t".join(fixed + genotypes.split()))
    return "\n".join(lines) + "\n"


SITES = ((10, "G,T", "0/1:9 1|2:3 2/2", 50, "PASS"), (20, "C", "./.:0 ./1 0/0:1", 9, "q10"), (30, "C", "0/0 0 ."))
TABLE = make_vcf(*SITES)
EXPECTED = (3, {"1:10:A>G": (2, 2), "1:10:A>T": (2, 3), "1:20:A>C": (1, 1)})


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.replace("\n", "\r\n\r\n"),
        TABLE.replace("\n", "\t \n"),
        TABLE.partition("\n")[2],
        TABLE.encode("utf-8-sig"),
        gzip.compress(TABLE.encode()),
    ],
)
@pytest.mark.parametrize("layout", [None, "observations_in_columns"])
def test_multi_allelic_sites_and_missing_calls(table, layout):
    assert read_totals(table, layout) == EXPECTED


def test_source_reports_missing_calls_and_failed_filters():
    source = tally_table(TABLE, None)["source"]
    assert (source["recognised"], source["rows"], source["absent_features"]) == ("VCF", 3, 1)
    assert [warning.split()[:2] for warning in source["warnings"]] == [["3", "genotypes"], ["1", "sites"]]


def test_random_genotypes_match_a_direct_count_across_blocks():
    generator = np.random.default_rng(0)
    calls = np.array([".", *map(str, range(13))])
    probabilities = np.array([5, 900, 15, *[1] * 11]) / 931
    alternates = [f"A{'C' * length}" for length in range(1, 13)]
    sites, carriers, totals = [], {}, Counter()
    for position in range(1500):
        alleles = generator.choice(calls, (70, 1 + position % 3), p=probabilities).tolist()
        sites.append((position, ",".join(alternates), " ".join("/".join(row) + ":12" for row in alleles)))
        for sample, row in enumerate(alleles):
            for call in set(row) - {".", "0"}:
                label = f"1:{position}:A>{alternates[int(call) - 1]}"
                carriers.setdefault(label, set()).add(sample)
                totals[label] += row.count(call)
    table = make_vcf(*sites, names=" ".join(f"s{index}" for index in range(70)))
    assert len(table) > 1 << 19
    assert read_totals(table, None) == (70, {label: (len(carriers[label]), totals[label]) for label in carriers})

    records = "".join(f"s{sample},{label}\n" for label, samples in carriers.items() for sample in samples)
    expected = tally_table("plot,species\n" + records, "long")["by_observation"]
    for name, values in tally_table(table, None)["by_observation"].items():
        np.testing.assert_array_equal(values, expected[name])


def test_the_matrix_has_a_one_for_each_carrier():
    assert read_presences(TallyForm(file=TABLE.encode()), 1 << 20).matrix.toarray().tolist() == [
        [1, 0, 0],
        [1, 1, 1],
        [0, 1, 0],
    ]


def test_placeholder_alleles_are_no_features_and_repeated_records_merge():
    table = make_vcf((1, "*,G,<NON_REF>", "0/1 0/2 0/3"), (2, ".", "0/0 0/0 0/0"), (1, "G", "0/1 0/1 0/0"))
    assert read_incidences(table) == (3, {"1:1:A>G": 2})


def test_structural_variants_at_one_position_differ_by_their_end():
    table = make_vcf((1, "<DEL>", "0/1 0/0 0/0"), (1, "G,<DEL>", "0/1 0/2 0/2"))
    table = table.replace('X="q', "END=90", 1).replace('X="q', "SVTYPE=DEL;END=40")
    assert read_incidences(table) == (3, {"1:1:A><DEL>:90": 1, "1:1:A>G": 1, "1:1:A><DEL>:40": 2})


def test_long_alleles_keep_distinct_short_labels():
    labels = tally_table(make_vcf((1, f"{'C' * 2000},{'C' * 2001}", "0/1 0/2 0/0")), None)["labels"]
    assert len(set(labels)) == 2
    assert max(map(len, labels)) < 100


@pytest.mark.parametrize("where", ["FILTER=PASS", "QUAL>=30", "POS<15"])
def test_where_selects_sites_and_keeps_every_sample(where):
    assert read_incidences(TABLE, where=where) == (3, {"1:10:A>G": 2, "1:10:A>T": 2})


def test_a_sample_whose_genotyping_failed_is_asked_about():
    table = make_vcf(*((position, "G", "0/1 0/0 ./.") for position in range(20)))
    assert [result[0] for result in follow_remedies(table, "genotypes of 'c' have a missing call")] == [2, 3]
    # Merged single-sample files have no reference calls.
    assert read_incidences(table.replace("0/0", "./."))[0] == 3


def test_ignore_omits_a_sample():
    assert read_incidences(TABLE, ignore="b") == (2, {"1:10:A>G": 1, "1:10:A>T": 1})


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        (make_vcf((1, "G", "0/1 0/2 0/0")), {}, "Row 3, column 'b': '0/2' is not a genotype"),
        (make_vcf((1, "G", "0/1 0/0 A/G")), {}, "column 'c': 'A/G' is not a genotype"),
        (make_vcf((1, "G", "0/1 0/0")), {}, "has 11 fields, and the header 12"),
        (make_vcf((1, "G", "0/1 0/0"), names="a a"), {}, "blank or repeated"),
        (make_vcf(), {}, "no site"),
        (TABLE.replace("GT:DP", "DP"), {}, "not GT"),
        (TABLE.replace("\t", ";"), {"layout": "observations_in_columns"}, "separated by tabs"),
        (re.sub(r"\t(FORMAT|GT).*", "", TABLE), {}, "no sample"),
        (TABLE + make_vcf(*SITES, names="d e f"), {}, "header differs"),
        (TABLE, {"layout": "observations_in_rows"}, "Remove layout"),
        (TABLE, {"where": "a=0/1"}, "where selects sites"),
    ],
)
def test_an_invalid_vcf_is_rejected(table, fields, message):
    with pytest.raises(LevyError, match=message):
        read_incidences(table, **fields)
