import csv
import io
import math

import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import parse_column

pytestmark = pytest.mark.slow

CURVES_CARD = "Rarefaction and extrapolation"
COUNTS_LAYOUT = "A list of counts"
EVEN_COUNTS = [20, 18, 17, 15, 14, 12, 11, 10, 9, 8, 2, 1] + [0] * 28
# More species than EVEN_COUNTS, but one of them dominates.
SKEWED_COUNTS = [600] + [6] * 20 + [3] * 12 + [2] * 5 + [1] * 2


@pytest.fixture
def upload_counts(explorer, write_table, request):
    def upload(counts_by_group):
        rows = [(f"s{index}", *counts) for index, counts in enumerate(zip(*counts_by_group.values(), strict=True))]
        path = write_table(f"{request.node.originalname}.csv", ",".join(["species", *counts_by_group]), rows)
        return explorer.open("diversity").upload(path).click(COUNTS_LAYOUT)

    return upload


def test_sentence_follows_the_intervals_and_the_reference(upload_counts):
    explorer = upload_counts({"even": EVEN_COUNTS, "skewed": SKEWED_COUNTS}).type("At sample size", "130")
    explorer.type("Orders q", "0, 2")
    even, even_simpson, skewed, skewed_simpson = parse_column(explorer.download_rows("Groups compared"), "estimate")
    # Hurlbert's (1971) rarefaction.
    total = sum(SKEWED_COUNTS)
    assert skewed == pytest.approx(sum(1 - math.comb(total - n, 130) / math.comb(total, 130) for n in SKEWED_COUNTS))
    summary = explorer.get_card("Summary")
    expect(summary).to_contain_text(
        f"At a sample size of 130 individuals, “skewed” has higher species richness ({skewed:.1f} vs. {even:.1f}), "
        f"but lower Simpson diversity ({skewed_simpson:.1f} vs. {even_simpson:.1f}) than “even”."
    )
    explorer.select_option("Reference", "skewed")
    expect(summary).to_contain_text("“even” has higher Simpson diversity")
    expect(summary).to_contain_text(f"+{even_simpson - skewed_simpson:.1f} effective species")
    explorer.type("Orders q", "0, x").expect_field_error("Orders q", "numbers from 0 to 10")


def test_equal_groups_do_not_differ_and_names_stay_text(upload_counts):
    name = "<b>A</b> & <a href=x>B</a>"
    explorer = upload_counts({name: EVEN_COUNTS, "=1+1": EVEN_COUNTS})
    expect(explorer.get_card("Summary")).to_contain_text(f"“=1+1” and “{name}” do not differ clearly")
    assert "*" not in str(explorer.get_rows("Differences"))
    expect(explorer.get_card(CURVES_CARD).locator(".legendtext").first).to_contain_text("<b>A</b> & <a")
    expect(explorer.get_card("Groups compared").locator(".ytick").first).to_contain_text("<b>A</b> & <a")
    assert explorer.download_rows("Differences")[0]["group"] == "'=1+1"


def test_curves_are_solid_to_the_sample_and_a_link_restores_them(explorer, tmp_path):
    explorer.open("diversity").click("Beetles in three habitats")
    band, _, _, solid, dashed, point = explorer.get_traces(CURVES_CARD)[:6]
    assert (solid["x"][0], solid["x"][-1], point["x"], dashed["x"][0], dashed["x"][-1]) == (1, 520, [520], 520, 1040)
    assert solid["line"]["dash"] == "solid" != dashed["line"]["dash"]
    assert band["fill"] == "toself"

    explorer.click("By coverage").click("Compare at equal sample size").reload()
    expect(explorer.get_card("Summary")).to_contain_text("At a sample size of 420 individuals")
    assert max(explorer.get_traces(CURVES_CARD)[1]["x"]) < 1
    assert "Simpson diversity (q = 2)" in explorer.download(CURVES_CARD, "SVG").path().read_text("utf-8")


@pytest.mark.parametrize(
    ("card", "table"),
    [(CURVES_CARD, "curves"), ("Standardized diversity", "diversity"), ("Differences", "comparisons")],
)
def test_download_equals_the_api_table(explorer, client, card, table):
    explorer.open(f"diversity?table=simulated&orders=0+1.5&test={table}")
    content = explorer.download("How the table was read").path().read_bytes()
    fields = {"layout": "abundances", "request": '{"orders": [0, 1.5], "seed": 1}'}
    response = client.post(f"/v1/diversity?format=csv&table={table}", files={"file": content}, data=fields)
    expected_rows, rows = list(csv.DictReader(io.StringIO(response.text))), explorer.download_rows(card)
    assert [row["group"] for row in rows] == [row["group"] for row in expected_rows]
    for name in expected_rows[0].keys() - {"group", "against"}:
        assert parse_column(rows, name) == pytest.approx(parse_column(expected_rows, name))


def test_many_groups_are_counted_and_few_are_colored(upload_counts):
    counts = {f"site {size}": [9] * size + [2, 1] + [0] * (30 - size) for size in range(3, 30, 3)}
    explorer = upload_counts(counts).type("Orders q", "1")
    expect(explorer.get_card("Summary")).to_contain_text("in “site 27”. Compared with the reference, “site 3”")
    legend = explorer.get_card(CURVES_CARD).locator(".legendtext")
    expect(legend).to_have_text(["site 3", "site 27"])
    explorer.select_option("Groups in color", "site 9")
    expect(legend).to_have_text(["site 9"])
    assert len(explorer.get_traces("Groups compared")) == len(counts)


def test_single_group_offers_its_text_column_and_shows_warnings(explorer, write_table):
    rows = [(f"p{row}", ["wet", "dry"][row % 2], row * 5 % 7, 2 + row % 4, row % 3, int(row > 3)) for row in range(8)]
    explorer.open("diversity").upload(write_table("soils.csv", "plot,soil,fir,elm,oak,yew", rows)).click("One per row")
    expect(explorer.get_card("Summary")).to_contain_text("read as one group")
    explorer.click("Compare by “soil”")
    assert [row[0] for row in explorer.get_rows("Standardized diversity")] == ["Group", "wet", "dry"]
    expect(explorer.get_card("Summary").locator(".warning")).to_contain_text("exactly once")


def test_unusable_group_can_be_left_out(upload_counts, write_table):
    explorer = upload_counts({"counted": [5, 3, 2, 1], "listed": [1, 1, 0, 1]})
    explorer.click("Choose another layout").click("One per column").expect_result()
    explorer.click("Compare the columns").click("Leave out “listed”")
    assert explorer.get_rows("Standardized diversity")[1][4] == "11"

    rows = [("a", "ash", 5), ("a", "elm", 1), ("b", "ash", 1), ("b", "oak", 1), ("c", "ash", 2), ("c", "oak", 1)]
    explorer.upload(write_table("records.csv", "plot,species,count", rows)).click("Long records, by these columns")
    explorer.click("Compare by “plot”").click("Leave out “b”")
    assert [row[0] for row in explorer.get_rows("Standardized diversity")] == ["Group", "a", "c"]
