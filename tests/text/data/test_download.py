import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from san_search.support.errors import InputError, SanSearchError
from san_search.text.data.download import corpus_folder, download

DIGESTS = {"rows.txt": hashlib.sha256(b"rows").hexdigest()}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}/", asked
        running.shutdown()


def test_a_file_is_downloaded_once_with_a_bar_and_again_if_it_is_damaged(server, tmp_path, capsys):
    (address, asked), kept = server, tmp_path / "corpus"
    (tmp_path / "rows.txt").write_bytes(b"rows")
    for _ in range(2):
        download(address, DIGESTS, kept)
    assert asked == ["/rows.txt"] and "Downloading corpus" in capsys.readouterr().err
    (kept / "rows.txt").write_bytes(b"ro")
    assert (download(address, DIGESTS, kept) / "rows.txt").read_bytes() == b"rows"


@pytest.mark.parametrize(("served", "cause"), [(b"other", "fails its checksum"), (None, "HTTPError")])
def test_a_wrong_or_missing_file_is_an_error_and_is_not_kept(server, tmp_path, served, cause):
    if served:
        (tmp_path / "rows.txt").write_bytes(served)
    with pytest.raises(SanSearchError, match=cause):
        download(server[0], DIGESTS, tmp_path / "corpus")
    assert not list((tmp_path / "corpus").iterdir())


def test_a_folder_of_ones_own_is_checked_too(tmp_path, monkeypatch):
    monkeypatch.setenv("SAN_SEARCH_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"svmlight is missing or fails its checksum"):
        corpus_folder("amazon")
