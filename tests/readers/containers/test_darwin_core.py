"""A Darwin Core archive is read as its meta.xml says, whatever its headings suggest."""

import pytest

from app.core.errors import TableParseError
from tests.support.tables import make_zip, read_incidences

EXPECTED = (3, {"Aa a": 2, "Bb b": 1})
ROWS = [("e1", "Aa a"), ("e1", "Bb b"), ("e2", "Aa a"), ("e3", "")]


def make_field(term, index=None, default=None):
    attributes = {"index": index, "term": f"http://rs.tdwg.org/dwc/terms/{term}", "default": default}
    return "<field " + " ".join(f'{name}="{value}"' for name, value in attributes.items() if value is not None) + "/>"


def make_archive(files, attributes, fields="", locations=None, directory=""):
    locations = "".join(f"<location>{location}</location>" for location in locations or files)
    metafile = (
        '<archive xmlns="http://rs.tdwg.org/dwc/text/">'
        f'<core rowType="http://rs.tdwg.org/dwc/terms/Occurrence" {attributes}><files>{locations}</files>'
        f"{make_field('eventID', 0)}{make_field('scientificName', 1)}{fields}</core></archive>"
    )
    return make_zip({directory + name: content for name, content in (files | {"meta.xml": metafile}).items()})


def format_rows(rows, template="{},{}\n"):
    return "".join(template.format(*row) for row in rows)


ARCHIVES = {
    "two locations": make_archive(
        {"a.csv": "x,y\n" + format_rows(ROWS[:2]).rstrip(), "b.csv": "x,y\n" + format_rows(ROWS[2:])},
        'ignoreHeaderLines="1"',
    ),
    "relative paths": make_archive({"data/a b.csv": format_rows(ROWS)}, "", "", ["./data/a%20b.csv"], "archive/"),
    "swapped headings": make_archive(
        {"a.csv": "scientificName,eventID\n" + format_rows(ROWS)}, 'ignoreHeaderLines="1"'
    ),
    "three header lines": make_archive({"a.csv": "a,b\nc,d\ne,f\n" + format_rows(ROWS)}, 'ignoreHeaderLines="3"'),
    "an undeclared header": make_archive({"a.csv": "eventID,scientificName\n" + format_rows(ROWS)}, ""),
    "the stated delimiter": make_archive({"a.txt": format_rows(ROWS, "{}|{}|a;b;c;d\n")}, 'fieldsTerminatedBy="|"'),
    "no quoting": make_archive({"a.csv": format_rows(ROWS, '{},{},"x,y\n')}, 'fieldsEnclosedBy=""'),
    "single quotes": make_archive({"a.csv": format_rows(ROWS, "'{}','{}'\n")}, 'fieldsEnclosedBy="\'"'),
    "a default for blanks": make_archive(
        {"a.csv": format_rows(ROWS, "{},{},present\n") + "e3,Cc c,\ne2,Bb b\n"},
        "",
        make_field("occurrenceStatus", 2, "absent"),
    ),
}


@pytest.mark.parametrize("case", ARCHIVES)
def test_the_metafile_determines_the_reading(case):
    assert read_incidences(ARCHIVES[case]) == EXPECTED


def test_a_field_with_no_index_is_a_constant_column():
    archive = make_archive({"a.csv": format_rows(ROWS)}, "", make_field("occurrenceStatus", default="absent"))
    assert read_incidences(archive) == (3, {})


def test_a_heading_still_finds_its_column():
    archive = make_archive({"a.csv": "visit,taxon\n" + format_rows(ROWS)}, 'ignoreHeaderLines="1"')
    assert read_incidences(archive, observation_column="visit", feature_column="taxon") == EXPECTED


def test_a_missing_location_is_rejected():
    with pytest.raises(TableParseError, match=r"'b\.csv', which is not in the archive"):
        read_incidences(make_archive({"a.csv": format_rows(ROWS)}, "", "", ["a.csv", "b.csv"]))


def test_a_malformed_metafile_is_not_ignored():
    archive = make_zip({"meta.xml": "<archive>", "a.csv": "eventID,species\n" + format_rows(ROWS)})
    with pytest.raises(TableParseError, match="not well-formed"):
        read_incidences(archive)
    assert read_incidences(archive, member="a.csv") == EXPECTED
