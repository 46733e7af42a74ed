"""Archives, encodings, and the formats that are not read."""

import gzip

import pytest

from app.core.errors import LevyError, LimitExceededError
from app.readers import read_presences
from app.schemas.species.tally import TallyForm
from tests.support.tables import make_workbook, make_zip, read_incidences, tally_table

TABLE = "eventID\tspecies\ne1\tChêne\ne2\tChêne\n"
EXPECTED = (2, {"Chêne": 2})
META = """<archive xmlns="http://rs.tdwg.org/dwc/text/">
<core rowType="http://rs.tdwg.org/dwc/terms/Event" ignoreHeaderLines="1">
<files><location>event.txt</location></files></core>
<extension rowType="http://rs.tdwg.org/dwc/terms/Occurrence" encoding="{}"
fieldsTerminatedBy="\\t" ignoreHeaderLines="{}">
<files><location>occurrence.txt</location></files>
<field index="0" term="http://rs.tdwg.org/dwc/terms/eventID"/>
<field index="1" term="http://rs.gbif.org/terms/1.0/species"/>
</extension></archive>"""


def test_the_only_table_of_an_archive_is_selected():
    for members in (
        {"data/a.csv": TABLE, "README.txt": "Read me.", "__MACOSX/data/._a.csv": "\0"},
        {"a.tsv.gz": gzip.compress(TABLE.encode())},
        {"a.xlsx": make_workbook(Data=[line.split("\t") for line in TABLE.splitlines()])},
        {"meta.xml": META.format("UTF-8", 1), "event.txt": "eventID\ne1\ne2\n", "occurrence.txt": TABLE},
        {
            "meta.xml": META.format("macroman", 0),
            "event.txt": "eventID\ne1\ne2\n",
            "occurrence.txt": TABLE.partition("\n")[2].encode("mac_roman"),
        },
    ):
        assert read_incidences(make_zip(members)) == EXPECTED


@pytest.fixture
def make_event_archive():
    return lambda records=TABLE: make_zip(
        {
            "meta.xml": META.format("UTF-8", 1),
            "event.txt": "id\tparentEventID\tsite\tdepth\ntrip\t\t\t\ne1\ttrip\tA\t1\ne2\ttrip\tB\t2\ne3\ttrip\tB\t3\n",
            "occurrence.txt": records,
        }
    )


@pytest.mark.parametrize(
    ("fields", "observations", "incidence"),
    [({}, 3, 2), ({"observation_column": "site"}, 2, 2), ({"where": "site=B"}, 2, 1)],
)
def test_events_with_no_occurrence_are_observations(make_event_archive, fields, observations, incidence):
    assert read_incidences(make_event_archive(), **fields) == (observations, {"Chêne": incidence})
    named = {"observation_column": "eventID", "feature_column": "species"}
    assert read_incidences(make_event_archive(), **named | fields) == (observations, {"Chêne": incidence})


def test_events_give_covariates(make_event_archive):
    assert read_presences(TallyForm(file=make_event_archive()), 1 << 28, ["depth"]).covariates.tolist() == [
        [1],
        [2],
        [3],
    ]


def test_a_record_of_an_unlisted_event_is_rejected(make_event_archive):
    archive = make_event_archive(TABLE + "e9\tPin\n")
    with pytest.raises(LevyError, match="'e9' is not among the events") as error:
        read_incidences(archive)
    assert read_incidences(archive, **error.value.members["remedies"][0]) == (3, {"Chêne": 2})


def test_several_tables_require_member():
    archive = make_zip({"d/a.csv": TABLE, "d/b.csv": "x,y\n"})
    with pytest.raises(LevyError, match="Set member") as error:
        read_incidences(archive)
    assert error.value.members["table"]["members"] == ["d/a.csv", "d/b.csv"]
    assert (
        read_incidences(archive, **error.value.members["remedies"][0])
        == read_incidences(archive, member="A.csv")
        == EXPECTED
    )
    assert tally_table(archive, None, member="a.csv")["source"]["member"] == "d/a.csv"


def test_an_archive_that_expands_too_far_is_rejected():
    for members in ({"a.csv": TABLE * 1000}, {"a.csv.gz": gzip.compress(TABLE.encode() * 1000)}):
        with pytest.raises(LimitExceededError, match="expands"):
            tally_table(make_zip(members), max_bytes=10_000)


def test_other_formats_are_rejected_by_name():
    for content, message in [
        (b'{"id": null, "format": "Biological Observation Matrix 1.0.0"}', "BIOM.*biom convert"),
        (b"\x89HDF\r\n\x1a\n\0\0", "BIOM.*biom convert"),
        (make_zip({"0a/VERSION": "QIIME 2", "0a/data/feature-table.biom": b"\x89HDF"}), "qza.*qiime tools export"),
        (b"\x03\x7c\x01\x02\x05\0\0\0a\0", "dbf.*CSV"),
        (gzip.compress(b"X\n\0\0\0\x03"), "R data.*write.csv"),
    ]:
        with pytest.raises(LevyError, match=message):
            tally_table(content)


@pytest.mark.parametrize(("name", "encoding"), [("アオキ", "shift_jis"), ("Береза", "cp1251"), ("Šťovík", "cp1250")])
def test_a_declared_encoding_is_used(name, encoding):
    content = TABLE.replace("Chêne", name).encode(encoding)
    assert read_incidences(content, encoding=encoding) == (2, {name: 2})


@pytest.mark.parametrize("encoding", ["klingon", "base64", "punycode", "utf\0"])
def test_only_text_encodings_are_accepted(encoding):
    with pytest.raises(LevyError, match="no encoding"):
        read_incidences(TABLE, encoding=encoding)


def test_a_bad_byte_in_a_name_is_rejected_by_its_row():
    with pytest.raises(LevyError, match=r"Row 4, column 'species'.*byte"):
        read_incidences(TABLE.encode() + b"e3\tCh\xeane\n", encoding="utf-8")
