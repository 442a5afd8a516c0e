"""The `download` target, against a stand-in for the model hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from conceptgrid.corpus import tasks

COMMIT = "c" * 40


@pytest.fixture
def hub(project, tmp_path, monkeypatch):
    """Serves the project's model as lab/tiny. `hub.broken` is a file that arrives cut short."""
    files = {path.name: path.read_bytes() for path in (project.folder / "bert").iterdir()}
    state = SimpleNamespace(broken=None, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            path = urlsplit(self.path).path
            name = path.rpartition("/")[2]
            if "/resolve/" in path:
                body = files[name]
            elif "/tree/" in path:
                body = json.dumps([entry(name) for name in files]).encode()
            else:
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": "lab/tiny", "sha": COMMIT, "siblings": siblings}).encode()
            if name == state.broken and self.command == "GET":
                body = body[:100]
            self.send_response(200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(files.get(name, b"")).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    def entry(name):
        oid = hashlib.sha1(files[name]).hexdigest()
        return {"type": "file", "path": name, "size": len(files[name]), "oid": oid}

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "home" / "hub"))
        for name in ("HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield state
        server.shutdown()


def test_a_failed_download_can_be_repeated_and_then_jobs_need_no_network(project, hub):
    project.configure(models={"tiny": "lab/tiny"}, concepts={"variants": ["base"]})
    hub.broken = "model.safetensors"
    printed = project.run("download", ok=False)
    assert "'lab/tiny'" in printed and "fetching it failed" in printed
    assert "Traceback" not in printed

    hub.broken = None
    assert project.ran("download") == {}
    hub.requests = 0
    assert project.ran("--until", "extract") == {"corpus": 1, "extract": 1}
    assert hub.requests == 0


def test_data_of_both_halves_is_fetched_even_if_planning_remembers_it(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.add_probes().plan()
    fetched = []
    monkeypatch.setattr(tasks, "fetch", fetched.append)
    plan = project.plan()
    assert not fetched
    plan.download.run()
    assert fetched == [plan.config.tasks["pos"], plan.config.tasks["cat"]]
