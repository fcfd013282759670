from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect._util.text import as_on_screen, clip, fenced


@given(st.text(max_size=300), st.integers(0, 100), st.sampled_from([0, 0.3, 1]))
def test_clipped_text_keeps_its_ends_and_its_bound(text, length, head):
    clipped, start = clip(text, length, head), int(length * head)
    assert len(clipped) <= length + 40
    assert clipped.startswith(text[:start])
    assert clipped.endswith(text[::-1][: length - start][::-1])


def test_progress_bars_and_colours_take_no_room():
    assert as_on_screen("\x1b[32mstart\x1b[0m\r\n 1%\r 50%\r100%\r\ndone\0\n") == "start\n100%\ndone"


def test_text_cannot_close_its_block():
    assert fenced("```\n<b>") == "````\n```\n<b>\n````"
