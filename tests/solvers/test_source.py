"""Which edits make a solver another one."""

import importlib
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

from mlebench_inspect import aide, claude_code, mlab
from mlebench_inspect.solvers.source import Source, source_of, source_of_arguments

FILES = {
    "mine.py": """
import json, yaml, inspect_ai, mlebench_inspect
from pathlib import Path
from constants import PROMPT
from parts import second

def mine():
    import late
    Path("trace.txt").write_text(Path(__file__).with_name("prompt.md").read_text())
    journal = Path("journal.md")
    open(journal, "a")
    return importlib.import_module("by_name"), "results.json"
""",
    "constants.py": "PROMPT = 'Be careful.'",
    "parts/__init__.py": "",
    "parts/second.py": "from . import third",
    "parts/third.py": "from . import second",
    "parts/unused.py": "",
    "late.py": "import later",
    "later.py": "def (",
    "by_name.py": "",
    "prompt.md": "Be careful.",
    **dict.fromkeys(["trace.txt", "journal.md", "results.json", "unused.py"], ""),
}
UNUSED = {"parts/unused.py", "trace.txt", "journal.md", "results.json", "unused.py"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def source_in(folder, *path):
    """As a new process would find it, after Inspect has loaded the file with its folder on the path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        before = set(sys.modules)
        patch.setattr(sys, "path", [*map(str, path), *sys.path])
        importlib.invalidate_caches()
        sys.path.insert(0, str(folder))
        spec = spec_from_file_location(str(folder / "mine.py"), folder / "mine.py")
        spec.loader.exec_module(module := module_from_spec(spec))
        sys.path.pop(0)
        try:
            return str(source_of(module.mine))
        finally:
            for name in set(sys.modules) - before:
                if str(folder.parent) in str(getattr(sys.modules[name], "__file__", "")):
                    del sys.modules[name]


def test_an_edit_counts_exactly_in_the_files_that_the_solver_uses(tmp_path):
    original = source_in(write(tmp_path / "original", FILES))
    assert "," not in original  # The harness's own libraries are no part of it.
    for number, name in enumerate(FILES):
        edited = source_in(write(tmp_path / str(number), FILES | {name: FILES[name] + "\n# edited"}))
        assert (edited == original) == (name in UNUSED), name


def test_a_checkout_elsewhere_with_windows_line_endings_is_the_same(tmp_path):
    windows = {name: text.replace("\n", "\r\n") for name, text in FILES.items()}
    assert source_in(write(tmp_path / "a", FILES)) == source_in(write(tmp_path / "b", windows))


@pytest.mark.parametrize("place", ["site-packages", "on-the-path"])
def test_an_installed_agents_version_counts(tmp_path, place):
    home = write(tmp_path / "home", {"mine.py": "from some_agent import run\ndef mine(): return run"})
    found = []
    for version in ("1.0", "1.1"):
        described = f"Metadata-Version: 2.1\nName: some-agent\nVersion: {version}\n"
        package = {"some_agent/__init__.py": "run = 1", f"some_agent-{version}.dist-info/METADATA": described}
        found.append(source_in(home, write(tmp_path / version / place, package)).split(", ")[1:])
    assert found == [["some-agent 1.0"], ["some-agent 1.1"]]


def test_a_module_counts_as_it_was_loaded_until_it_is_loaded_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path, {"reloaded.py": "def mine(): return 1"}))
    module = importlib.import_module("reloaded")
    first = source_of(module.mine)
    write(tmp_path, {"reloaded.py": "def mine(): return 22"})
    assert source_of(module.mine) == first
    assert source_of(importlib.reload(module).mine) != first


def test_a_function_that_has_no_file():
    def typed(prompt):
        exec(f"def mine():\n    return lambda: {prompt!r}", namespace := {})
        return source_of(namespace["mine"])

    assert typed("Be careful.") == typed("Be careful.") != typed("Be quick.")


def test_a_prompt_that_an_argument_names(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"prompt.md": "Be careful."}))
    assert source_of_arguments({"prompts": ["prompt.md", "x" * 5000 + ".md", "\0.md"]}) == Source.of_text(
        b"Be careful."
    )


def test_our_solvers_have_their_own_files_and_packages():
    prompts = Source.of_text(Path(sys.modules["mlebench_inspect.solvers.aide.prompts"].__file__).read_bytes())
    assert prompts.files <= source_of(aide).files
    assert not prompts.files & source_of(mlab).files
    assert not source_of(aide).packages
    assert [name.split()[0] for name in source_of(claude_code).packages] == ["inspect-swe"]
