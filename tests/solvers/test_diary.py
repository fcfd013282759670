import pytest
from pydantic import BaseModel

from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.solvers.diary import Diary


class Entry(BaseModel):
    text: str


def test_a_crash_at_any_byte_loses_only_the_entry_being_written(tmp_path):
    path, entries = tmp_path / "diary.jsonl", [Entry(text="één\n\u2028"), Entry(text="two")]
    diary = Diary(path, Entry)
    for entry in entries:
        diary.append(entry)
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        kept = entries[: whole[:size].count(b"\n")]
        assert diary.read() == kept
        diary.append(Entry(text="next"))
        assert diary.read() == [*kept, Entry(text="next")]


@pytest.mark.parametrize(("line", "words"), [('{"format": 2}', "newer"), ("{oops", "Line 1 of .* is damaged")])
def test_what_cannot_be_read_is_refused_and_left_alone(tmp_path, line, words):
    path = tmp_path / "diary.jsonl"
    path.write_text(f"{line}\ntorn")
    with pytest.raises(MlebenchError, match=words):
        Diary(path, Entry).read()
    assert path.read_text() == f"{line}\ntorn"
