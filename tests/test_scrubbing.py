import json
import time

import pytest

from mlebench_inspect._util.scrubbing import HostScrubber, Scrubber

SECRET = "correct-horse"


@pytest.mark.parametrize(
    "arguments",
    [
        *({name: SECRET} for name in ("HF_TOKEN", "accessToken", "TOKEN_2", "x-api-key", "KEY_OPENAI", "db_pass")),
        *({name: SECRET} for name in ("api_keys", "clientSecret", "AWS_ACCESS_KEY_ID", "Authorization", "auth")),
        {"password": [SECRET]},
        {"credentials": {"a": {"b": SECRET}}},
        {"options": [{"server": {"api_key": SECRET}}]},
        {"env": {"WANDB_API_KEY": SECRET}},
        {"env": [f"TOKEN={SECRET}"]},
        {"default_headers": {"Authorization": f"Basic {SECRET}"}},
        {"args": ["--api-key", SECRET]},
        {"args": [f"--token={SECRET}"]},
        {"args": f"--fast --password {SECRET} --steps 3"},
        {"command": f"HF_TOKEN='{SECRET}' python agent.py"},
        {"config": json.dumps({"api_key": SECRET})},
        {"mirror": f"https://ada:{SECRET}@example.org/simple"},
        {"mirror": f"postgres://{SECRET}@example.org"},
    ],
    ids=str,
)
def test_a_secret_goes_from_the_arguments_and_from_any_text_or_code_that_repeats_it(arguments):
    scrubber = Scrubber(arguments)
    kept = scrubber.value(arguments)
    assert SECRET not in str(kept) and kept.keys() == arguments.keys()
    assert scrubber.value(kept) == kept
    assert scrubber.text(f"401 for {SECRET}.") == "401 for [removed]."
    assert scrubber.code(b"\xff login('%b')" % SECRET.encode()) == b"\xff login('[removed]')"


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"pin_token": 123456}, {"pin_token": "[removed]"}),
        ({"env": {"HF": "private", "MODE": "fast", "N": 4}}, {"env": {"HF": "[removed]", "MODE": "fast", "N": 4}}),
        ({"env": {"PASSWORD": "abc"}}, {"env": {"PASSWORD": "[removed]"}}),
        ({"mirror": "https://example.org/a?sig=abc&x=1"}, {"mirror": "https://example.org/a?[removed]"}),
        ({"prompt": "Use hf_" + "a1" * 20 + "."}, {"prompt": "Use [removed]."}),
        ({"prompt": "curl -H 'Authorization: Bearer abc'"}, {"prompt": "curl -H 'Authorization: [removed]'"}),
    ],
    ids=str,
)
def test_only_the_secret_goes(given, kept):
    assert Scrubber().value(given) == kept


def test_what_only_looks_like_a_secret_stays():
    arguments = {"max_tokens": 9, "token_limit": 5, "tokenizer": "a/b", "eos_token": "</s>", "use_auth": True}
    arguments |= {"args": ["--token-limit", "5", "--monkey", "x"], "prompt": "The key: use folds. KeyError: 'target'"}
    scrubber = Scrubber(arguments | {"env": {"BACKBONE": "efficientnet_b0"}})
    assert scrubber.value(arguments) == arguments
    code = b"sorted(x, key=len); token = 'efficientnet_b0'; get(f'https://{user}:{word}@example.org/?q=1')"
    assert scrubber.code(code) == code


def test_long_text_takes_little_time():
    start = time.process_time()
    for piece in ("a", "eyJ", "key=", "://", "-", "a.", "--key "):
        Scrubber().text(piece * 20_000)
    assert time.process_time() - start < 5


def test_folders_with_spaces_are_removed_and_code_keeps_what_only_looks_like_a_path():
    scrubber = HostScrubber(["/srv/Ada Lovelace/logs"], Scrubber())
    assert scrubber.text("in /srv/Ada Lovelace/logs/a.eval and /home/ada.") == "in [host path]/a.eval and [host path]"
    code = b"x = a /b/c + '/train/1.jpg' + 'https://example.org/a/b' + '/srv/ada/x.py'"
    assert scrubber.code_of_host(code) == code.replace(b"/srv/ada", b"[host path]")
    assert scrubber.code(code) == code
