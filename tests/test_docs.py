import re
from pathlib import Path

from scripts import competitions_page

ROOT = Path(__file__).parents[1]


def test_the_page_of_competitions_is_current():
    assert competitions_page.PAGE.read_text(encoding="utf-8") == competitions_page.page(), "run its script"


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("*/README.md"), *ROOT.glob("docs/*.md")]
    for page in pages:
        for target, _, heading in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text())):
            if "://" in target:
                continue
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if heading:
                titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], (
                    page.name
                )


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
