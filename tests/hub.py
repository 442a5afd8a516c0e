"""A stand-in for the model hub, on loopback."""

import hashlib
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

COMMIT = "c" * 40


def files_of(folder, inside=""):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {f"{inside}{path.relative_to(folder)}": path.read_bytes() for path in found}


@contextmanager
def serving(repositories, home, monkeypatch):
    """Serves {name: {file: bytes}} to new processes; lab/gated is gated.

    It yields `broken`, a file that arrives cut short; `latest`, the commit of main; and the counts.
    """
    state = SimpleNamespace(broken=None, requests=0, fetched=[], latest=COMMIT, down=False)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            parts = unquote(urlsplit(self.path).path).removeprefix("/api/models").split("/")[1:]
            name, (kind, revision, *inside) = "/".join(parts[:2]), parts[2:] or ["", "main"]
            commit, file = state.latest if revision == "main" else revision, "/".join(inside)
            files = repositories.get((name, commit), repositories.get(name))
            if state.down:
                return self.answer(418)
            if name == "lab/gated":
                return self.answer(403, {"X-Error-Code": "GatedRepo"})
            if files is None:
                return self.answer(404, {"X-Error-Code": "RepoNotFound"})
            if kind == "resolve" and file not in files:
                return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
            if kind == "resolve":
                body = files[file]
                state.fetched += [file] * (self.command == "GET")
            elif kind == "tree":
                body = json.dumps([entry(*each) for each in files.items()]).encode()
            else:
                siblings = [{"rfilename": each} for each in files]
                body = json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode()
            headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}
            cut = file == state.broken and self.command == "GET"
            self.answer(200, headers, body[:100] if cut else body)

        do_HEAD = do_GET

        def answer(self, status, headers=None, body=b""):
            self.send_response(status)
            for key, value in ((headers or {}) | {"Content-Length": str(len(body))}).items():
                self.send_header(key, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    def entry(name, body):
        oid = hashlib.sha1(body).hexdigest()
        return {"type": "file", "path": name, "size": len(body), "oid": oid}

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(home))
        yield state
        server.shutdown()
