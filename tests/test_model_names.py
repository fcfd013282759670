"""Every hosted model that a user is told to run is in Inspect's list of models, and is not on its way out."""

import re
from importlib.metadata import version
from pathlib import Path

import inspect_ai
import pytest
import yaml

ROOT = Path(__file__).parents[1]
FILES = ("README.md", "*/README.md", "docs/*.md", "tasks/*.yaml", "sandboxes/**/*.yaml", "perf/*.py")
FILES += ("examples/**/*.md", "examples/**/*.py", "src/**/*.py", "src/**/*.yaml")
LISTS = {"openai": "openai.yml", "anthropic": "anthropic.yml", "google": "gdm.yml"}
NAME = re.compile(r"\b(?:openai/(?:gpt-\w|o\d)|anthropic/claude-\w|google/gemini-\w)(?:[\w.-]*\w)?")
NOT_YET_MARKED = re.compile(r"openai/(gpt-4o|gpt-4\.1|gpt-5\.1|o1-)")
"""OpenAI has retired these, or has given a date for that. Inspect's list does not say so."""
OF_THE_PAPER = ("openai/o1-preview", "openai/gpt-4o-2024-08-06")

pytestmark = pytest.mark.skipif(
    f"=={version('inspect-ai')}" not in re.search(r"(?im)^inspect.ai==.*", (ROOT / "constraints.txt").read_text())[0],
    reason="Another release of Inspect lists other models.",
)


def current_models():
    """The list has no field for retirement. It says so in a comment above a model, or above one of its versions."""
    current = set()
    for provider, file in LISTS.items():
        text = (Path(inspect_ai.__file__).parent / "model/_model_data" / file).read_text()
        commented = re.findall(r"((?:^ *#.*\n)+) *([\w.-]+):$", text, re.MULTILINE)
        marked = {name for comment, name in commented if re.search("retire|deprecated", comment, re.IGNORECASE)}
        for organization in yaml.safe_load(text).values():
            for model, facts in organization["models"].items():
                names = {model, *facts.get("aliases", ()), *facts.get("versions", ())}
                if model not in marked:
                    current |= {f"{provider}/{name}" for name in names - marked}
    return {name for name in current if not NOT_YET_MARKED.match(name)}


def test_the_marks_in_inspects_list_are_read():
    retired = {"openai/gpt-5", "openai/gpt-5-2025-08-07", "anthropic/claude-sonnet-4-5", "google/gemini-2.5-pro"}
    assert set(NAME.findall(", ".join(retired))) == retired
    assert not retired & current_models()


def test_every_model_that_is_named_is_current():
    current = current_models()
    named = []
    for file in sorted({file for pattern in FILES for file in ROOT.glob(pattern)}):
        for line in file.read_text().splitlines():
            historical = OF_THE_PAPER if "paper's" in line else ()
            named += [(str(file.relative_to(ROOT)), name) for name in NAME.findall(line) if name not in historical]
    assert "README.md" in dict(named)
    assert [(file, name) for file, name in named if name not in current] == []
