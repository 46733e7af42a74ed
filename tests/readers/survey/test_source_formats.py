"""One survey in many formats. Each gives the same counts, directly or after the remedy that its error offers."""

import pytest

from app.core.errors import LevyError
from tests.support.tables import read_incidences, read_totals, tally_table

ROWS, COLUMNS = {"layout": "observations_in_rows"}, {"layout": "observations_in_columns"}
LONG = {"layout": "long", "observation_column": "plot", "feature_column": "species"}

NAMES = ["oak", "ash", "elm", "yew"]
AMOUNTS = [[3, 0, 0, 1], [2, 4, 0, 0], [5, 0, 2, 0], [0, 0, 6, 0], [1, 2, 1, 0], [0, 0, 0, 0]]
EXPECTED = (6, {"oak": 4, "ash": 2, "elm": 3, "yew": 1})
WIDE = [["plot", *NAMES], *([f"p{row + 1}", *amounts] for row, amounts in enumerate(AMOUNTS))]
TRANSPOSED = [["species", *row[1:]] if index == 0 else list(row) for index, row in enumerate(zip(*WIDE, strict=True))]
PAIRS = [(row[0], name, amount) for row in WIDE[1:] for name, amount in zip(NAMES, row[1:], strict=True)]
RECORDS = [*(pair for pair in PAIRS if pair[2]), ("p6", "", "")]


def to_text(rows, delimiter=",", zero="0"):
    return "".join(delimiter.join(zero if cell == 0 else str(cell) for cell in row) + "\n" for row in rows)


def insert_columns(rows, position, *columns):
    return [[*row[:position], *cells, *row[position:]] for row, *cells in zip(rows, *columns, strict=True)]


def format_records(header, line, rows=RECORDS):
    """`line` gives the text of a record from its plot, species and amount."""
    return header + "\n" + "".join(line(*row) + "\n" for row in rows)


TOTAL, FREQUENCY, MEAN = [11, 6, 9, 1], [4, 2, 3, 1], [1.83, 1, 1.5, 0.17]
ROW_SUMS, RICHNESS = [4, 6, 7, 6, 4, 0], [2, 2, 2, 1, 3, 0]
DEPTH = ["Depth (m)", 12, 30, 8, 15, 22, 9]
LATITUDE = ["Latitude", -33.1, -33.2, -33.4, -33.1, -33.8, -33.9]
ACIDITY = [6.5, 7.1, 5.9, 6.2, 7, 6.8]
LINEAGES = ["taxonomy", *(f"k__Plantae; g__{name}" for name in NAMES)]

READABLE_TABLES = {
    "site variables": (to_text(insert_columns(WIDE, 1, LATITUDE, DEPTH, ["pH", *ACIDITY])), ROWS),
    "site variables last": (to_text(insert_columns(WIDE, 5, ["Habitat", *"WWGGWG"], DEPTH)), ROWS),
    "dates and observers": (
        to_text(insert_columns(WIDE, 1, ["when", *["2021-05-03"] * 6], ["who", *["JS"] * 6])),
        ROWS,
    ),
    "grouped and named": (to_text(insert_columns(WIDE, 0, ["site", *"AAABBB"])), ROWS),
    "one round of two": (
        to_text(insert_columns([*WIDE, WIDE[1]], 1, ["round", *[1] * 6, 2])),
        ROWS | {"where": "round=1"},
    ),
    "numbered and named": (to_text(insert_columns(WIDE, 0, ["", *range(1, 7)])), ROWS),
    "numeric plot names": (to_text([WIDE[0], *([10 + row, *cells] for row, cells in enumerate(AMOUNTS))]), ROWS),
    "remarks": (to_text(insert_columns(WIDE, 5, ["Remarks", "", "wet", "", "x", "", "2 visits"])), ROWS),
    "remarks on short rows": (to_text([[*WIDE[0], "seen"], [*WIDE[1], "wet"], [*WIDE[2], "dry"], *WIDE[3:]]), ROWS),
    "unused remarks": (to_text(insert_columns(TRANSPOSED, 7, ["Comments", *[""] * 4])), COLUMNS),
    "unnamed remarks": (to_text(insert_columns(WIDE, 5, ["", "", "wet", *[""] * 4])), ROWS),
    "a second header": (to_text([WIDE[0], ["", "Quercus", "Fraxinus", "Ulmus", "Taxus"], *WIDE[1:]]), ROWS),
    "a header above the header": (to_text([["", "Trees", "", "Others", ""], *WIDE]), ROWS),
    "joined files": (to_text([*WIDE[:3], WIDE[0], *WIDE[3:]]), ROWS),
    "three summaries": (to_text([*WIDE, [], ["Total", *TOTAL], ["Frequency", *FREQUENCY], ["Mean", *MEAN]]), ROWS),
    "frequency in percent": (to_text([*WIDE, ["Frequency (%)", 67, 33, 50, 17]]), ROWS),
    "an unnamed total": (to_text([*WIDE, ["", *TOTAL]]), ROWS),
    "a total first": (to_text([WIDE[0], ["All", *TOTAL], *WIDE[1:]]), ROWS),
    "richness and total": (to_text(insert_columns(WIDE, 5, ["S", *RICHNESS], ["N", *ROW_SUMS])), ROWS),
    "a pivot table": (
        "Sum of n,Column Labels,,,,\n"
        + to_text(
            insert_columns(
                [["Row Labels", *NAMES], *WIDE[1:], ["Grand Total", *TOTAL]], 5, ["Grand Total", *ROW_SUMS, 27]
            ),
            zero="",
        ),
        ROWS,
    ),
    "footers, with blanks for zeros": (
        to_text([*WIDE, [], ["Notes", *[""] * 4], ["Recorded by", "J. Smith", *[""] * 3], ["Spring visit"]], zero=""),
        ROWS,
    ),
    "a footer with commas": (to_text(WIDE, zero="") + "Counts of stems, by eye, in May\n", ROWS),
    "NA for absence": (to_text(WIDE, zero="NA"), ROWS),
    "dashes for absence": (to_text(WIDE, zero="-"), ROWS),
    "crosses": (
        to_text([[cell and "x" if isinstance(cell, int) else cell for cell in row] for row in WIDE], zero=""),
        ROWS,
    ),
    "cover codes": (
        to_text(TRANSPOSED, ";", ".").replace(";1", ";+").replace(";2", ";2a").replace(";6", ";r"),
        COLUMNS,
    ),
    "a vegetation table": (
        to_text(
            [
                ["Relevé number", *range(101, 107)],
                ["Date", *["3.5.2021"] * 6],
                ["Altitude (m)", 410, 420, 380, 500, 510, 505],
                ["Slope (degrees)", 0, 5, 10, 0, 15, 5],
                ["Aspect", "N", "NE", "S", ".", "SW", "W"],
                ["Cover herb layer (%)", 80, 75, 60, 90, 85, 5],
                ["Number of species", *RICHNESS],
                ["Tree layer", *[""] * 6],
                *TRANSPOSED[1:3],
                ["Herb layer", *[""] * 6],
                *TRANSPOSED[3:],
            ],
            ";",
        ),
        COLUMNS,
    ),
    "layers": (
        to_text(insert_columns([*TRANSPOSED, ["oak", 1, 1, 0, 0, 0, 0]], 1, ["Layer", 1, 1, 4, 6, 6]), ";"),
        COLUMNS,
    ),
    "JUICE": (
        "Table from relevés of the file: wood.wct\nNumber of relevés: 6\n\n"
        + to_text(
            insert_columns([["Table number", *range(1, 7)], *TRANSPOSED[1:], TRANSPOSED[1]], 1, ["", 1, 1, 4, 6, 6]),
            ";",
            ".",
        ).replace(";5;.", ";2a;."),
        COLUMNS,
    ),
    "taxonomy and totals": (
        to_text(insert_columns(TRANSPOSED, 7, ["total", *TOTAL], ["Family", "Fag", "Ole", "Ulm", "Tax"])),
        COLUMNS,
    ),
    "QIIME": ("# Constructed from biom file\n#OTU ID" + to_text(insert_columns(TRANSPOSED, 7, LINEAGES), "\t")[7:], {}),
    "mothur": (
        to_text(insert_columns([["Group", *NAMES], *WIDE[1:]], 1, ["numOtus", *[4] * 6]), "\t")
        .replace("Group", "label\tGroup")
        .replace("\np", "\n0.03\tp"),
        {},
    ),
    "mothur's counts": (
        "Representative_Sequence" + to_text(insert_columns(TRANSPOSED, 1, ["total", *TOTAL]), "\t")[7:],
        {},
    ),
    "zeros in a count": (format_records("plot,species,Abundance", "{},{},{}".format, PAIRS), LONG),
    "true and false": (
        format_records("plot,species,present", lambda *row: f"{row[0]},{row[1]},{row[2] > 0}", PAIRS),
        LONG,
    ),
    "blanks in a melted table": (
        format_records("plot,species,n", lambda *row: f"{row[0]},{row[1]},{row[2] or ''}", PAIRS),
        LONG | {"value_column": "n"},
    ),
    "zeros that describe plots": (
        format_records("plot,species,burnt", lambda *row: f"{row[0]},{row[1]},{int(row[0] < 'p3')}"),
        LONG,
    ),
    "pandas' index": (
        to_text([["", "plot", "species"], *([index, *row[:2]] for index, row in enumerate(RECORDS))]),
        LONG,
    ),
    "R's NA": (format_records('"plot","species"', lambda *row: f'"{row[0]}",{row[1] or "NA"}') + "NA,oak\n", LONG),
    "ditto marks": (format_records("plot\tplace\tspecies", '{}\t"\t{}'.format), LONG),
    "ditto marks between commas": (format_records("plot,index,species", '{},",{}'.format), LONG),
    "ditto marks side by side": (format_records("plot\ta\tb\tspecies\tc", '{}\t"\t"\t{}\t'.format), LONG),
    "a stray quote": (format_records("plot,index,species", "{},mill,{}".format).replace("mill", '"Old Mill', 1), LONG),
    "R's escaped quotes": (format_records('"plot"\t"pipe"\t"species"', '"{}"\t"12\\""\t"{}"'.format), LONG),
    "cells of several lines": (format_records("plot\tnote\tspecies", '{}\t"wet\ncold"\t{}'.format), LONG),
    "a bad byte that is not read": (
        format_records("plot,species,note", "{},{},é".format).encode() + b"p1,oak,\xff\n",
        LONG | {"encoding": "utf-8"},
    ),
    "MAF": (
        "#version 2.4\n"
        + "## contig=<ID=1,length=9,assembly=x>\n" * 300
        + format_records("Hugo_Symbol\tt_alt_count\tTumor_Sample_Barcode", "{1}\t0\t{0}".format),
        {},
    ),
    "GBIF": (
        format_records(
            "gbifID\tspecies\toccurrenceStatus\tindividualCount\teventDate\tdecimalLatitude\tdecimalLongitude\teventID",
            lambda plot, name, amount: (
                f"7\t{name}\t{'PRESENT' if amount else 'ABSENT'}\t\t2020-01-01\t5{plot[1]}.1\t4.5\t"
            ),
            PAIRS,
        ),
        {},
    ),
    "a quantity of zero": (
        format_records("eventID,species,organismQuantity,individualCount", "{},{},{},".format, PAIRS),
        {},
    ),
    "eBird": (format_records("Submission ID,Scientific Name,Count,Checklist Comments", "{},{},X".format), {}),
    "a key of two columns": (
        format_records("site,visit,species", lambda *row: f"s{int(row[0][1]) // 2},{int(row[0][1]) % 2},{row[1]}"),
        LONG | {"observation_column": ["site", "visit"]},
    ),
    "frequencies": (to_text([["", "wood"], ["units", 6], *zip(NAMES, FREQUENCY, strict=True)]), COLUMNS),
    "frequencies under a nameless row": (
        to_text([["", "wood"], ["", "-"], ["units", 6], *zip(NAMES, FREQUENCY, strict=True)]),
        COLUMNS,
    ),
    "frequencies with no header": (to_text([["T", 6], *zip(NAMES, FREQUENCY, strict=True)]), {"layout": "frequencies"}),
    "frequencies in a row": (to_text([["plots", *NAMES], [6, *FREQUENCY]]), {"layout": "frequencies"}),
}


@pytest.mark.parametrize("case", READABLE_TABLES)
def test_readable_tables_give_the_expected_counts(case):
    table, fields = READABLE_TABLES[case]
    assert read_incidences(table, **fields) == EXPECTED


# The table, the fields, a pattern of the error message, and the index of the correct remedy.
AMBIGUOUS_TABLES = {
    "no layout": (to_text(WIDE), {}, "layout", 0),
    "an unknown variable": (to_text(insert_columns(WIDE, 1, ["A1", *ACIDITY])), ROWS, "variable", 0),
    "a variable among species": (to_text(insert_columns(WIDE, 3, DEPTH)), ROWS, "variable", 0),
    "an unknown variable among known ones": (
        to_text(insert_columns(WIDE, 1, LATITUDE, ["Manure", 4, 2, 4, 0, 1, 2], DEPTH)),
        ROWS,
        "Manure",
        0,
    ),
    "variables named unlike the species": (
        to_text(insert_columns(WIDE, 5, ["Dung", 0, 2, 0, 0, 1, 2], ["Canopy cover (%)", 0, 0, 40, 0, 5, 0])),
        ROWS,
        "'Dung', 'Canopy",
        0,
    ),
    "a second numbering": (to_text(insert_columns(WIDE, 1, ["seq", *range(1, 7)])), ROWS, "variable", 0),
    "yes and no": (to_text(insert_columns(WIDE, 5, ["grazed", *["yes", "no"] * 3])), ROWS, "variable", 0),
    "a total by its values": (to_text([*WIDE, ["Yhteensä", *TOTAL]]), ROWS, "summary", 0),
    "a frequency by its values": (to_text([*WIDE, ["F", *FREQUENCY]]), ROWS, "summary", 0),
    "a total of more than is here": (to_text([*WIDE, ["Total", 20, 9, 9, 4]]), ROWS, "summary", 0),
    "subtotals": (
        to_text([*WIDE[:3], ["Subtotal", 5, 4, 0, 1], *WIDE[3:], ["Subtotal", 6, 2, 9, 0]]),
        ROWS,
        "summary",
        0,
    ),
    "a heading among rows": (to_text([*WIDE[:3], ["Autumn", *[""] * 4], *WIDE[3:]], zero=""), ROWS, "heading", 0),
    "a plot with a name of its own": (to_text(WIDE, zero="").replace("p6", "Control"), ROWS, "note", 1),
    "a figure under the table": (to_text([*WIDE, [], ["Effort in hours", 2, 2, 2, 3]]), ROWS, "note", 0),
    "an unnamed column": (to_text(insert_columns(WIDE, 1, ["", 7, 0, 7, 9, 0, 3])), ROWS, "no name", 0),
    "NA among zeros": (to_text(WIDE).replace("p4,0", "p4,NA"), ROWS, "absence", 0),
    "an unknown mark": (to_text(WIDE).replace("p4,0,0,6", "p4,0,0,v"), ROWS, "not a number", 1),
    "a code for no value": (to_text(WIDE).replace("p4,0", "p4,-9"), ROWS, "negative", 0),
    "plots within sites": (
        to_text(insert_columns([row[1:] for row in WIDE], 0, ["site", *"AAABBB"], ["part", *"uvwuvw"])),
        ROWS,
        "twice",
        0,
    ),
    "a species twice": (to_text([*TRANSPOSED, ["oak", 1, 0, 0, 0, 0, 0]]), COLUMNS, "twice", 0),
    "two cutoffs of mothur": (READABLE_TABLES["mothur"][0] + "0.05\tp1\t2\t1\t1\n", {}, "where", 0),
    "a MAF sent as wide": (READABLE_TABLES["MAF"][0], ROWS, "long", 0),
    "records sent as wide": (format_records("plot,species,n", "{},{},{}".format), ROWS, "long", 0),
    "R's records sent as wide": (
        to_text([["", "plot", "species", "n"], *([index + 1, *row] for index, row in enumerate(RECORDS))]),
        COLUMNS,
        "long",
        0,
    ),
    "zeros under an unknown heading": (
        format_records("plot,species,määrä", "{},{},{}".format, PAIRS),
        LONG,
        "absences",
        0,
    ),
    "a blank count": (
        format_records("plot,species,n", "{},{},{}".format).replace("yew,1", "yew,"),
        LONG | {"value_column": "n"},
        "blank",
        1,
    ),
    "rows of totals": (format_records("plot,species,n", "{},{},{}".format) + "Total,,27\n", LONG, "totals", 0),
    "events that only some records have": (
        format_records("eventID,species,eventDate,locality", "{0},{1},2020,{0}".format).replace("\np5", "\n"),
        {},
        "only some",
        0,
    ),
    "a list under an unknown name": (
        to_text([["", "wood"], ["effort_", 6], *zip(NAMES, FREQUENCY, strict=True)]),
        COLUMNS,
        "frequencies",
        0,
    ),
    "a list with a total": (
        to_text([["", "wood"], ["T", 6], *zip(NAMES, FREQUENCY, strict=True), ["Total", 16]]),
        COLUMNS,
        "summary",
        0,
    ),
    "several lists": (
        to_text([["", "wood", "fen"], ["units", 6, 9], *zip(NAMES, FREQUENCY, [9, 0, "NA", 1], strict=True)]),
        COLUMNS,
        "frequencies",
        0,
    ),
}


@pytest.mark.parametrize("case", AMBIGUOUS_TABLES)
def test_the_remedy_gives_the_expected_counts(case):
    table, fields, message, remedy_index = AMBIGUOUS_TABLES[case]
    with pytest.raises(LevyError, match=message) as error:
        read_incidences(table, **fields)
    assert read_incidences(table, **fields | error.value.members["remedies"][remedy_index]) == EXPECTED


@pytest.mark.parametrize(
    "names",
    [
        ["PH", "LAT", "TEMP", "ALT"],
        ["MAX", "SET", "MIN", "N"],
        ["x", "y", "z", "S"],
        ["Tringa totanus", "Depthia alta", "Sumac", "Meandrina"],
        ["able", "year", "depth", "zoo"],
    ],
)
@pytest.mark.parametrize("layout", [ROWS, COLUMNS])
def test_features_are_not_taken_for_variables_or_summaries(names, layout):
    rows = [["", *names], *WIDE[1:]]
    table = to_text(rows if layout is ROWS else zip(*rows, strict=True))
    assert read_incidences(table, **layout) == (6, dict(zip(names, FREQUENCY, strict=True)))


def test_a_dominant_feature_among_rare_ones_is_no_measurement():
    percentages = [[f"s{row}", 90.5 + row % 3, *(0.25 * (column == row) for column in range(8))] for row in range(8)]
    assert read_incidences(to_text([["", *"abcdefghi"], *percentages]), **ROWS) == (
        8,
        {"a": 8} | dict.fromkeys("bcdefghi", 1),
    )


def test_text_throughout_a_table_are_not_remarks():
    table = "plot,a,b,c,d\np1,seen,seen,,\np2,seen,seen,seen,\np3,,,seen,\n"
    with pytest.raises(LevyError, match="presence_mark"):
        read_incidences(table, **ROWS)
    assert read_incidences(table, **ROWS, presence_mark="seen") == (3, dict.fromkeys("abc", 2))


def test_keep_overrides_an_exclusion():
    table = to_text(insert_columns(WIDE, 1, DEPTH))
    assert tally_table(table)["source"]["left_out"] == [{"name": "Depth (m)", "reason": "variable"}]
    assert tally_table(table, keep="depth (m)")["labels"] == ["Depth (m)", *NAMES]


def test_marks_leave_the_totals_unknown():
    assert "totals" not in tally_table(READABLE_TABLES["cover codes"][0], **COLUMNS)
    assert tally_table(READABLE_TABLES["remarks"][0])["totals"].tolist() == TOTAL


def test_a_lone_mark_among_counts_is_rejected_with_its_position():
    with pytest.raises(LevyError, match="Row 2, column 'oak': 'x' is not a number"):
        tally_table("oak,ash\nx,1\n" + "0,2\n1,1\n" * 50)


def test_only_species_count_among_ranks():
    table = (
        "#mpa_vJan21\nclade_name\tm1\tm2\nUNCLASSIFIED\t10\t5\nk__B\t90\t95\nk__B|g__A\t60\t95\nk__B|g__U\t30\t0\n"
        "k__B|g__A|s__a\t60\t15\nk__B|g__A|s__b\t0\t80\nk__B|g__A|s__a|t__SGB1\t60\t15\n"
    )
    assert read_incidences(table) == (2, {"k__B|g__A|s__a": 2, "k__B|g__A|s__b": 1})


def test_short_lineages_of_one_rank_are_features():
    table = "#OTU ID\ta\tb\nk__B\t1\t0\nk__B;p__F\t7\t2\nk__B;p__P;c__G\t0\t3\n"
    assert read_incidences(table) == (2, {"k__B": 1, "k__B;p__F": 2, "k__B;p__P;c__G": 1})


def test_na_among_codes_is_asked_about():
    table = "plot,species\n1,DM\n1,NA\n2,PF\n"
    with pytest.raises(LevyError, match="may be a code"):
        read_incidences(table, **LONG)
    assert read_incidences(table, **LONG, keep="NA") == (2, {"DM": 1, "NA": 1, "PF": 1})
    assert read_incidences(table, **LONG, absence_mark="NA") == (2, {"DM": 1, "PF": 1})


def test_keys_of_several_columns_stay_apart():
    table = "plot,a,b\n1,x | y,z\n1,x,y | z\n2,x,y | z\n2,NA,\n"
    assert list(read_incidences(table, **LONG | {"feature_column": ["a", "b"]})[1].values()) == [1, 2]


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        ("species,n\noak,7\nash,1\nelm,0\noak,2\nTotal,10\n", {}),
        ("species,family,height,count\noak,Fag,30,9\nash,Ole,25,1\n", {}),
        (",2020,2021\noak,3,9\nash,4,1\nelm,2,NA\n", {"value_column": "2021"}),
        ("oak,9\nash,1\n", {}),
        ("oak,ash\n9,1\n", {}),
    ],
)
def test_abundances(table, fields):
    assert read_totals(table, "abundances", **fields) == (1, {"oak": (1, 9), "ash": (1, 1)})


@pytest.mark.parametrize(
    "table",
    [
        "wood,6,4,2,1\nfen,9,9,3\nbog,8,8,4,3,2,2,1\n",
        "wood,6,4,2,1\nfen,9,9,3,1,1\n",
        "wood 6 4 2 1\nfen 9 3\nbog 8 8 4 3 2 2 1 1 1 1 1 1\n",
        "site,T,a,b,c\nwood,6,4,2,1\nfen,9,9,NA,NA\n",
    ],
)
def test_one_of_several_lists_in_rows_is_chosen(table):
    with pytest.raises(LevyError, match="Several rows") as error:
        read_incidences(table, layout="frequencies")
    observations, counts = read_incidences(table, layout="frequencies", **error.value.members["remedies"][0])
    assert (observations, list(counts.values())) == (6, [4, 2, 1])


def test_amounts_beside_presences_are_asked_about():
    rows = [[f"p{row}", row % 3 * 20, *(int(row % 5 == column) for column in range(5))] for row in range(10)]
    with pytest.raises(LevyError, match="'Rock' may be a variable"):
        read_incidences(to_text([["plot", "Rock", "AR", "CP", "ST", "CC", "UE"], *rows]), **ROWS)


def test_common_features_with_codes_like_the_others_are_no_variables():
    table = "plot,AL,PH,DM,NL,OT\nA,1,1,1,0,0\nB,1,1,0,1,0\nC,1,1,0,0,1\nD,1,1,0,0,0\nE,1,1,0,0,0\n"
    assert read_incidences(table, **ROWS) == (5, {"AL": 5, "PH": 5, "DM": 1, "NL": 1, "OT": 1})


def test_an_unlabelled_list_of_frequencies():
    assert read_incidences("6\n4\n0\n1\n", layout="frequencies") == (6, {"1": 4, "3": 1})
    with pytest.raises(LevyError, match=r"Row 3.*abundances"):
        read_incidences("6\n4\n7\n", layout="frequencies")


def test_a_list_that_lacks_its_number_of_observations_is_rejected():
    with pytest.raises(LevyError, match="must begin with the number of observations"):
        read_incidences("species,wood\nunits,\noak,4\nash,2\n", **COLUMNS)


WOOD, FEN = [12, 9, 5, 3, *[1, 2] * 15], [20, 4, 0, 11, *[1, 0] * 15]


@pytest.mark.parametrize(
    "lists",
    [
        [["", *range(1, 35)], ["x", *WOOD]],
        [["species", "nights", *(f"code{number}" for number in range(33))], ["wood", *WOOD]],
        [["species", "nT", *(f"code{number}" for number in range(33))], ["wood", *WOOD], ["fen", *FEN]],
        [["", *(f"V{number + 1}" for number in range(34))], ["wood", *WOOD], ["fen", *FEN]],
    ],
)
@pytest.mark.parametrize("layout", [ROWS, COLUMNS])
def test_lists_of_frequencies_are_not_taken_for_features(lists, layout):
    table = to_text(zip(*lists, strict=True) if layout is ROWS else lists)
    with pytest.raises(LevyError, match="set layout to frequencies") as error:
        read_incidences(table, **layout)
    as_list, *_, as_wide = error.value.members["remedies"]
    observations, counts = read_incidences(table, **as_list)
    assert (observations, list(counts.values())) == (12, WOOD[1:])
    assert read_incidences(table, **layout | as_wide)[0] == 34


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("oak,ash\n9,7\n3,0\n1,2\n0,1\n1,4\n", (5, {"oak": 4, "ash": 4})),
        ("oak,ash\n" + "3,3\n1,0\n0,2\n2,1\n" * 20, (80, {"oak": 60, "ash": 60})),
        (
            ",a,b,c,d,e\n1,9,6,5,4,3\n" + "".join(f"{row},2,1,0,1,1\n" for row in range(2, 7)),
            (6, dict.fromkeys("abde", 6) | {"c": 1}),
        ),
        ("plot,oak\nA,9\nB,3\nC,1\nD,0\nE,4\n", (5, {"oak": 4})),
        (",oak,ash\nN,9,7\nE,3,0\nS,1,2\nW,0,1\n", (4, {"oak": 3, "ash": 3})),
        (",oak,ash,elm\nn,3,2,2\nA,1,0,1\nB,1,1,0\nC,1,1,1\n", (3, {"oak": 3, "ash": 2, "elm": 2})),
    ],
)
def test_a_large_first_observation_is_no_number_of_observations(table, expected):
    assert read_incidences(table, **ROWS) == expected
