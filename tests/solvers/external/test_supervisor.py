"""The program that runs beside the agent, here on the host with a stand-in for the validator script."""

import hashlib
import threading
from http.server import ThreadingHTTPServer

import pytest
import requests

from mlebench_inspect.solvers.external.inside import supervisor


@pytest.fixture
def url(tmp_path):
    """Its verdict is the hash of the file that it was given."""
    (tmp_path / "validate.sh").write_text('sha256sum < "$1" | cut -c -64; exit 1')
    (tmp_path / "scratch").mkdir()
    where = {"script": str(tmp_path / "validate.sh"), "scratch": str(tmp_path / "scratch")}
    with ThreadingHTTPServer(("127.0.0.1", 0), type("Validator", (supervisor.Validator,), where)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(
    "content",
    [b"", b"id,y\r\n1,0\r\n", b"\r\n\r\n--\r\n\xff\0", b"1,0.5\n" * 500_000],
    ids=lambda content: len(content),
)
@pytest.mark.parametrize("chunked", [False, True])
def test_the_validator_gets_the_uploaded_bytes_exactly(url, content, chunked):
    fields = [("other", ("file", b"not this")), ("file", ("submission.csv", content)), ("last", ("a", b"nor this"))]
    request = requests.Request("POST", f"{url}/validate", files=fields).prepare()
    body = iter([request.body[:100], request.body[100:]]) if chunked else request.body
    answer = requests.post(request.url, data=body, headers={"Content-Type": request.headers["Content-Type"]})
    assert (answer.status_code, answer.json()) == (200, {"result": hashlib.sha256(content).hexdigest()})


@pytest.mark.parametrize("request_", [{}, {"data": b"id,y\n"}, {"files": {"submission": b"id,y\n"}}])
def test_a_request_without_the_field_is_told_how_to_send_it(url, request_):
    answer = requests.post(f"{url}/validate", **request_)
    assert answer.status_code == 400
    assert "curl -F file=@" in answer.json()["result"]


def test_other_routes_and_huge_files_are_refused(url, monkeypatch):
    assert requests.get(f"{url}/grade").status_code == requests.post(f"{url}/grade").status_code == 404
    monkeypatch.setattr(supervisor, "MAX_UPLOAD_BYTES", 10)
    assert requests.post(f"{url}/validate", files={"file": b"id,y\n"}).status_code == 413


def test_a_validator_that_cannot_check_is_not_a_verdict(url, tmp_path):
    (tmp_path / "validate.sh").write_text("echo 'Is the disk full?' >&2; exit 2")
    answer = requests.post(f"{url}/validate", files={"file": b"id,y\n"})
    assert (answer.status_code, answer.json()["error"]) == (500, "Is the disk full?")


def test_the_log_keeps_the_end_of_an_endless_output(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(supervisor, "MAX_LOG_BYTES", 100_000)
    code = supervisor.run(["sh", "-c", "seq 200000; kill -9 0"], {"PATH": "/usr/bin:/bin"}, tmp_path / "output.log")
    kept = "".join(file.read_text() for file in sorted(tmp_path.iterdir()))
    assert code == 137
    assert kept.endswith("199999\n200000\n")
    assert 100_000 < len(kept) < 400_000
    assert capfd.readouterr().out.endswith(kept)


def test_a_taken_port_stops_the_agent_from_starting(url, tmp_path):
    port, cmd = int(url.rpartition(":")[2]), ["touch", str(tmp_path / "started")]
    said = supervisor.main(cmd, {}, port, port, "", "", str(tmp_path / "output.log"), not_started="No: ")
    assert said.startswith(f"No: The validator cannot listen on port {port}")
    assert not (tmp_path / "started").exists()
