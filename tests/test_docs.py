import re
from pathlib import Path

import pytest

from scripts import reference
from scripts.reference.from_source import PACKAGE, variables

ROOT = Path(__file__).parents[1]
WRITTEN = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
PAGES = [*WRITTEN, ROOT / "CHANGELOG.md", *ROOT.glob("docs/reference/*.md"), *ROOT.glob("*/README.md")]
PAGES += ROOT.glob("examples/*/README.md")


def headings(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_reference_is_current():
    stored = {page.name: page.read_text(encoding="utf-8") for page in reference.FOLDER.iterdir()}
    stale = [name for name, text in reference.pages().items() if stored.pop(name, None) != text]
    assert [*stale, *stored] == [], "run `make docs`"


def test_every_variable_of_ours_is_in_the_reference():
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py"))
    internal = {"MLEBENCH_PYTHON"}  # between the host and the script of a Harbor task's verifier
    assert set(re.findall(r"\bMLEBENCH_[A-Z0-9_]+", source)) - internal - variables().keys() == set()


def test_every_argument_in_the_reference_is_explained():
    text = (reference.FOLDER / "tasks.md").read_text() + (reference.FOLDER / "python.md").read_text()
    assert re.findall(r"^\| `.*\|  \|$", text, re.MULTILINE) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", page.read_text()):
        target, _, heading = link.partition("#")
        linked = page.parent / target if target else page
        if "://" not in target and not (linked.exists() and (not heading or heading in headings(linked))):
            broken.append(link)
    assert broken == []


def test_messages_and_comments_name_pages_that_exist():
    files = [*PACKAGE.rglob("*.py"), *ROOT.glob("sandboxes/**/*.*"), *ROOT.glob("tasks/*.*"), *ROOT.glob(".ci/*")]
    texts = (path.read_text() for path in files if path.suffix != ".pyc")
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in ROOT.glob("docs/**/*.md") if f"({page.relative_to(ROOT)})" not in readme] == []
