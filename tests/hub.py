"""A stand-in for the hub of models and data sets, on loopback."""

import hashlib
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

COMMIT, PAGE = "c" * 40, 16


def files_of(folder, inside=""):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {f"{inside}{path.relative_to(folder)}": path.read_bytes() for path in found}


@contextmanager
def serving(repositories, home, monkeypatch):
    """Serves {name: {file: bytes}} to new processes; lab/gated is gated, lab/private private.

    A data set's name is "datasets/OWNER/NAME". Its listings come in pages, with their folders.

    It yields `broken`, a file that arrives cut short; `latest`, the commit of main; `sizes`, to
    list in place of the true ones; and the counts.
    """
    state = SimpleNamespace(
        broken=None, requests=0, fetched=[], latest=COMMIT, down=False, sizes={}
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            address = urlsplit(self.path)
            path = unquote(address.path).removeprefix("/api").removeprefix("/models")
            space = "datasets/" if path.startswith("/datasets/") else ""
            parts = path.removeprefix("/datasets").split("/")[1:]
            name, (kind, revision, *inside) = "/".join(parts[:2]), parts[2:] or ["", "main"]
            commit, file = state.latest if revision == "main" else revision, "/".join(inside)
            files = repositories.get((space + name, commit), repositories.get(space + name))
            if state.down:
                return self.answer(418)
            if name == "lab/gated":
                return self.answer(403, {"X-Error-Code": "GatedRepo"})
            if name == "lab/private":
                return self.answer(401)
            if files is not None and space and len(commit) != len(COMMIT):
                return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
            if files is not None and space and kind == "tree":
                return self.page(files, file, dict(parse_qsl(address.query)))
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

        def page(self, files, folder, query):
            inside = {x: body for x, body in files.items() if Path(folder) in Path(x).parents}
            if not inside:
                return self.answer(404, {"X-Error-Code": "EntryNotFound"})
            folders = sorted({str(Path(name).parent) for name in inside} - {folder, "."})
            found = [entry(*each) for each in reversed(inside.items())]
            found += [{"type": "directory", "path": name, "oid": "0"} for name in folders]
            if query["recursive"].lower() != "true":
                found = [each for each in found if Path(each["path"]).parent == Path(folder)]
            start, headers = int(query.get("cursor", 0)), {}
            if found[start + PAGE :]:
                following = urlencode(query | {"cursor": start + PAGE})
                place = f"{state.address}{urlsplit(self.path).path}?{following}"
                headers["Link"] = f'<{place}>; rel="next"'
            self.answer(200, headers, json.dumps(found[start : start + PAGE]).encode())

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
        return {"type": "file", "path": name, "size": state.sizes.get(name, len(body)), "oid": oid}

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        state.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", state.address)
        monkeypatch.setenv("HF_HOME", str(home))
        yield state
        server.shutdown()
