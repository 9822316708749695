import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from prostseg_utils.data.download import fetch_promise12, resnet34_weights
from prostseg_utils.data.io import write_volume
from prostseg_utils.data.layouts import find_cases
from prostseg_utils.errors import InputError


@pytest.fixture
def server(tmp_path, phantoms):
    """Serves, on this machine, a zip laid out like the official one."""
    for suffix, volume in zip(("", "_segmentation"), phantoms["Phantom00"], strict=True):
        write_volume(volume, tmp_path / "set" / f"Case00{suffix}.mhd")
    shutil.make_archive(tmp_path / "training_data", "zip", tmp_path / "set")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{http.server_port}/training_data.zip?download=1",
            sha256=hashlib.sha256((tmp_path / "training_data.zip").read_bytes()).hexdigest(),
            requests=requests,
        )
        http.shutdown()


def test_downloads_once_with_a_progress_bar(tmp_path, server, capsys):
    folders = [fetch_promise12(tmp_path / "cache", server.url, server.sha256) for _ in range(2)]
    assert [case.name for case in find_cases(folders[0]).cases] == ["Case00"]
    assert folders[0] == folders[1]
    assert len(server.requests) == 1
    assert "100%" in capsys.readouterr().err


def test_an_interrupted_unpacking_is_finished(tmp_path, server):
    folder = fetch_promise12(tmp_path / "cache", server.url, server.sha256)
    (folder / "Case00.raw").unlink()
    assert (fetch_promise12(tmp_path / "cache", server.url, server.sha256) / "Case00.raw").exists()


def test_a_wrong_checksum_keeps_nothing(tmp_path, server):
    with pytest.raises(InputError, match=r"(?s)SHA256.*pass its folder to --data"):
        fetch_promise12(tmp_path / "cache", server.url, "0" * 64)
    assert not list((tmp_path / "cache").iterdir())


def test_a_missing_file_says_how_to_go_on(tmp_path, server):
    with pytest.raises(InputError, match=r"(?s)404.*pass its folder to --data"):
        fetch_promise12(tmp_path / "cache", server.url.replace("training", "moved"), server.sha256)


def test_weights_that_cannot_be_had_are_never_replaced_by_random_ones(monkeypatch):
    def offline(*_):
        raise ConnectionError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"(?s)no network.*cnn2d.encoder_weights=FILE"):
        resnet34_weights("imagenet")
    assert resnet34_weights("none") is None
