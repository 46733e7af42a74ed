"""Every example in the manual runs, every link resolves, and its tables of settings and errors are complete."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from app.serving import problems
from app.settings import Settings
from docs.curl_blocks import ROOT, find_curl_blocks
lazy from docs.draw_figures import build_figure

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
MAX_PICTURE_BYTES = 60_000
requires_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def collect_examples(find_blocks):
    """Return a test parameter for each block that `find_blocks` finds in any page."""
    return [
        pytest.param(block, id=f"{get_page_id(page)} {index}")
        for page in PAGES
        for index, block in enumerate(find_blocks(page))
    ]


def find_python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def read_prose(page):
    """Return the page without its code blocks."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def find_anchors(page):
    """Return GitHub's anchor for each heading: lower case, without punctuation, and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.+)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def find_relative_links(page):
    """Return the target file and the anchor, which may be empty, of each relative link and image."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def find_broken_links(page):
    return [
        (target, anchor)
        for target, anchor in find_relative_links(page)
        if not target.exists() or (anchor and anchor not in find_anchors(target))
    ]


def assert_matches_manual(documented, actual):
    """The manual rounds numbers, and may omit fields."""
    if isinstance(documented, dict):
        for name, value in documented.items():
            assert_matches_manual(value, actual[name])
    elif isinstance(documented, list):
        for pair in zip(documented, actual, strict=True):
            assert_matches_manual(*pair)
    else:
        assert documented == (pytest.approx(actual, rel=0.01) if isinstance(documented, float) else actual)


@pytest.mark.slow
@requires_curl
@pytest.mark.parametrize("block", collect_examples(find_curl_blocks))
def test_curl_command_gives_the_documented_output(server, block):
    output = block.run(server.port)
    assert output
    if block.documented_response:
        assert_matches_manual(json.loads(block.documented_response), json.loads(output))


@pytest.mark.slow
@pytest.mark.parametrize("program", collect_examples(find_python_blocks))
def test_python_block_runs(program):
    result = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, bool(result.stdout)) == (0, True), result.stderr


def test_every_setting_and_error_type_is_documented():
    manual = (ROOT / "docs/reference/operations.md").read_text()
    problem_types = [value for value in vars(problems).values() if isinstance(value, problems.ProblemType)]
    assert all(f"`LEVY_{name.upper()}`" in manual for name in Settings.model_fields)
    assert all(f"| {problem.status} | `{problem.name}` |" in manual for problem in problem_types)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=get_page_id)
def test_links_anchors_and_images_resolve(page):
    assert find_broken_links(page) == []


def test_broken_links_are_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Chao's `bound`\n```sh\n# comment\n```\n[a](#chaos-bound) [b](page.md#comment) ![c](absent.png)")
    assert find_broken_links(page) == [(page, "comment"), (tmp_path / "absent.png", "")]


def test_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    assert set(PAGES) - {target for target, _ in find_relative_links(index)} == {index}


@pytest.mark.parametrize("guide", GUIDES, ids=get_page_id)
def test_guide_shows_its_picture(guide):
    picture = ROOT / f"docs/images/{guide.stem}.png"
    assert (picture, "") in find_relative_links(guide)
    assert picture.stat().st_size < MAX_PICTURE_BYTES


@pytest.mark.slow
@requires_curl
@pytest.mark.parametrize("guide", GUIDES, ids=get_page_id)
def test_picture_can_be_built_from_the_first_example(server, guide):
    assert build_figure(guide.stem, server.port).data
