"""The Hub's own client against a server on this machine."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants, hf_api
from safetensors.numpy import save

from genmetrics import InputError
from genmetrics.weights import hub
from genmetrics.weights.matrices import load_weights

COMMIT = "c0ffee" + "0" * 34
WEIGHT = np.arange(144.0).reshape(12, 12)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, headers = self.server, {}
        name = self.path.rpartition("/")[2]
        if server.mode == "silent":
            server.done.wait()
        if server.mode in ("silent", "dropped"):
            return
        if server.mode == "proxy":
            status, body = 200, b"<html>Please log in</html>"
        elif server.mode != "up":
            status, body = server.mode, b"no"
        elif "/tree/" in self.path:
            listing = [{"type": "file", "path": path, "size": 1, "oid": "0"} for path in server.files]
            status, body = 200, json.dumps(listing).encode()
        elif self.path.startswith("/api/models/"):
            about = {"id": "owner/name", "siblings": [{"rfilename": path} for path in server.files]}
            status, body = 200, json.dumps(about).encode()
        elif name in server.files:
            status, body = 200, server.files[name]
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest()}
        else:
            status, body = 404, b"no"
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mode, server.done = "up", threading.Event()
        server.files = {"model.safetensors": save({"fc.weight": WEIGHT}), "config.json": b"{}"}
        address = f"http://127.0.0.1:{server.server_port}"
        resolve = socket.getaddrinfo

        def here_only(host, *arguments, **options):
            assert host == "127.0.0.1", f"a test asked for {host}"
            return resolve(host, *arguments, **options)

        monkeypatch.setattr(socket, "getaddrinfo", here_only)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
        huggingface_hub.close_session()
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        for name, value in {
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        }.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.done.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ("dropped", "cannot be reached"),
        ("silent", "cannot be reached"),
        ("proxy", "such as a proxy"),
        (503, "HTTP 503"),
        (403, "HTTP 403"),
    ],
)
def test_without_the_hub_a_cached_model_is_measured_and_another_is_an_error(server, monkeypatch, mode, cause):
    assert not load_weights("owner/name").note and not load_weights("owner/name").note
    server.mode = mode
    if mode == "silent":
        monkeypatch.setattr(hub, "PATIENCE", 0.05)
    weights = load_weights("owner/name")
    assert np.array_equal(weights.matrices[0].read(), WEIGHT) and "cached commit c0ffee" in weights.note
    assert hub.list_files("owner/name", COMMIT) == ["config.json", "model.safetensors"]
    server.done.set()
    with pytest.raises(hub.UnavailableError, match=cause):
        load_weights("owner/other")


def test_offline_mode_uses_the_cache_alone(server, monkeypatch):
    load_weights("owner/name")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert np.array_equal(load_weights("owner/name").matrices[0].read(), WEIGHT)
    with pytest.raises(hub.UnavailableError, match="not in the local cache"):
        load_weights("owner/other")


def test_a_shard_that_never_reached_the_cache(server):
    index = {"weight_map": {"fc.weight": "a.safetensors", "other.weight": "b.safetensors"}}
    server.files = {
        "model.safetensors.index.json": json.dumps(index).encode(),
        "a.safetensors": save({"fc.weight": WEIGHT}),
    }
    with pytest.raises(InputError, match=r"did not give b.safetensors"):
        load_weights("owner/name")
    server.mode = "dropped"
    with pytest.raises(InputError, match=r"cache lacks b.safetensors"):
        load_weights("owner/name")


def test_an_adapter_and_files_under_other_names(server):
    server.files = {
        "adapter_model.safetensors": save({"fc.lora_A.weight": WEIGHT, "fc.lora_B.weight": np.eye(12)}),
        "adapter_config.json": b'{"lora_alpha": 24}',
    }
    assert np.array_equal(load_weights("owner/adapter").matrices[0].read(), 2 * WEIGHT)
    server.files = {"own.safetensors": save({"fc.weight": WEIGHT})}
    assert len(load_weights("owner/one").matrices) == 1
    server.mode = "dropped"
    assert len(load_weights("owner/one").matrices) == 1
    server.mode, server.files = "up", {"q4.gguf": b"", "q8.gguf": b""}
    with pytest.raises(InputError, match=r"several files of weights \(q4.gguf, q8.gguf\)"):
        load_weights("owner/several")
