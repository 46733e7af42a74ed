"""eBird, GBIF, Kraken, Bracken, mothur and QIIME files follow their own conventions."""

import pytest

from tests.support.tables import follow_remedies, read_incidences, read_totals

EBIRD = """SAMPLING EVENT IDENTIFIER\tGROUP IDENTIFIER\tCATEGORY\tCOMMON NAME\tSCIENTIFIC NAME\tOBSERVATION COUNT
S2\tG1\tspecies\tMallard\tAnas platyrhynchos\t9
S2\tG1\tspecies\tCommon Raven\tCorvus corax\t1
S1\tG1\tspecies\tMallard\tAnas platyrhynchos\t4
S1\tG1\tissf\tMallard\tAnas platyrhynchos\t2
S3\t\tspecies\tMallard\tAnas platyrhynchos\t1
S3\t\thybrid\tBrewster's Warbler\tVermivora leucobronchialis\t1
S4\t\tspuh\tgull sp.\tLarus sp.\t3
"""
PERSONAL_EBIRD = """Submission ID,Common Name,Scientific Name,Count
S1,Dark-eyed Junco (Slate-colored),Junco hyemalis hyemalis/carolinensis,2
S1,Dark-eyed Junco (Oregon),Junco hyemalis [oreganus Group],1
S2,Dark-eyed Junco,Junco hyemalis,1
S2,Rock Pigeon (Feral Pigeon),Columba livia (Feral Pigeon),5
S2,Greater/Lesser Scaup,Aythya marila/affinis,1
S2,Mallard x American Black Duck (hybrid),Anas platyrhynchos x rubripes,1
S3,goose sp.,Anser/Branta sp.,1
"""
KRAKEN = [
    (10, 10, 10, "U", 0, "unclassified"),
    (90, 90, 1, "R", 1, "root"),
    (89, 89, 0, "D", 2, "  Bacteria"),
    (89, 89, 9, "G", 5, "    Aa"),
    (60, 60, 15, "S", 6, "      Aa una"),
    (45, 45, 45, "S1", 7, "        Aa una K12"),
    (20, 20, 20, "S", 8, "      Aa duo"),
]
SPECIES_READS = (1, {"Aa una": (1, 60), "Aa duo": (1, 20)})


def format_rows(template, rows=KRAKEN):
    return "".join(template.format(*row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "fields", [{}, {"observation_column": "sampling event identifier", "feature_column": "scientific name"}]
)
def test_a_shared_checklist_counts_once(fields):
    assert read_totals(EBIRD, None, **fields) == (3, {"Anas platyrhynchos": (2, 7), "Corvus corax": (1, 1)})


def test_subspecies_roll_up_and_unidentified_taxa_are_dropped():
    assert read_totals(PERSONAL_EBIRD, None) == (3, {"Junco hyemalis": (2, 4), "Columba livia": (1, 5)})
    assert read_incidences(PERSONAL_EBIRD, feature_column="Common Name") == (
        3,
        {"Dark-eyed Junco": 2, "Rock Pigeon": 1},
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, (3, {"Aa a": 2, "Bb b": 1})),
        ({"observation_column": "eventID", "feature_column": "species"}, (3, {"Aa a": 2, "Bb b": 1})),
        ({"observation_column": "countryCode"}, (1, {"Aa a": 1, "Bb b": 1})),
    ],
)
def test_gbif_events_are_distinct_by_dataset(fields, expected):
    table = "gbifID,datasetKey,eventID,countryCode,species\n1,x,1,NO,Aa a\n2,x,2,NO,Bb b\n3,y,1,NO,Aa a\n"
    assert read_incidences(table, **fields) == expected


@pytest.mark.parametrize("template", ["{:6.2f}\t{}\t{}\t{}\t{}\t{}", "{0:6.2f}\t{1}\t{2}\t700\t30\t{3}\t{4}\t{5}"])
@pytest.mark.parametrize(
    "fields", [{"layout": None}, {"layout": "abundances", "value_column": "2"}, {"layout": "observations_in_columns"}]
)
def test_a_kraken_report_gives_the_clade_reads_of_species(template, fields):
    assert read_totals(format_rows(template), **fields) == SPECIES_READS


def test_where_selects_another_kraken_rank():
    assert read_totals(format_rows("{}\t{}\t{}\t{}\t{}\t{}"), None, where="4=G") == (1, {"Aa": (1, 89)})


def test_a_column_of_nested_ranks_is_asked_about_in_any_table():
    table = "taxon,level,reads\n" + format_rows("{5},{3},{1}")
    assert follow_remedies(table, "several ranks", layout="abundances") == [(1, {"Aa una": 1, "Aa duo": 1})]


def test_a_few_taxa_identified_to_genus_are_features():
    table = "taxon,rank,A,B\nAa una,species,9,0\nBb,genus,1,1\nCc duo,species,0,4\n"
    assert read_incidences(table, layout="observations_in_columns") == (2, {"Aa una": 1, "Bb": 2, "Cc duo": 1})


def test_bracken():
    header = "name\ttaxonomy_id\ttaxonomy_lvl\t"
    single = "kraken_assigned_reads\tadded_reads\tnew_est_reads\tfraction_total_reads\n"
    rows = "Aa una\t6\tS\t50\t10\t60\t0.75\nAa duo\t8\tS\t15\t5\t20\t0.25\n"
    assert read_totals(header + single + rows, "observations_in_columns") == SPECIES_READS
    combined = "a_num\ta_frac\tb_num\tb_frac\nAa una\t6\tS\t60\t0.75\t0\t0\nAa duo\t8\tS\t20\t0.25\t3\t1.0\n"
    assert read_totals(header + combined, None) == (2, {"Aa una": (1, 60), "Aa duo": (2, 23)})


def test_a_known_format_is_not_transposed():
    results = follow_remedies("#OTU ID\ta\tb\tc\no1\t1\t0\t2\n", "QIIME", layout="observations_in_rows")
    assert results == [(3, {"o1": 2})]


def test_a_kaiju_table_has_one_observation_per_file():
    rows = "a\t50\t5\t31\tAa a\na\t50\t5\t0\tcannot be assigned to a (non-viral) species\nb\t100\t2\t31\tAa a\n"
    assert read_totals("file\tpercent\treads\ttaxon_id\ttaxon_name\n" + rows, None) == (2, {"Aa a": (2, 7)})


def test_a_mothur_count_table_without_groups_is_one_sample():
    assert read_totals("Representative_Sequence\ttotal\nseq1\t9\nseq2\t1\n", None) == (
        1,
        {"seq1": (1, 9), "seq2": (1, 1)},
    )


@pytest.mark.parametrize(
    "table",
    [
        "index,d__Bacteria,d__Archaea,Unassigned,site,days\na,9,0,1,gut,3\nb,5,2,0,skin,7\n",
        "# Constructed from biom file\n"
        "#OTU ID\ta\tb\nd__Bacteria\t9.0\t5.0\nd__Archaea\t0.0\t2.0\nUnassigned\t1.0\t0.0\n",
    ],
)
def test_a_qiime_table_at_level_1(table):
    assert read_incidences(table) == (2, {"d__Bacteria": 2, "d__Archaea": 1})
