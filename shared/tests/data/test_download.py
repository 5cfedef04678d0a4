import gzip
import hashlib
import io
import random
import ssl
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from pinbook_shared.data import download, fetch
from pinbook_shared.errors import InputError

CONTENT = random.Random(0).randbytes(300_000)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


SHA256 = sha256(CONTENT)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, dict(self.headers)))
        if server.cuts[:1] == ["no answer"]:
            server.cuts.pop(0)
            return
        content = server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        wanted = self.headers["Range"] if server.knows_ranges else None
        start = int(wanted[len("bytes=") : -1]) if wanted else 0
        if start >= len(content):
            self.send_error(416)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        if self.path.endswith(".gz"):
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(content[start:][: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def serve(context=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.files, server.requests = {"/data.bin": CONTENT}, []
        server.cuts, server.knows_ranges = [], True
        server.url = f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def server(serve):
    return serve()


def test_a_file_is_downloaded_once_even_by_runs_that_start_together(server):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(lambda _: fetch(f"{server.url}/data.bin", SHA256), range(4)))
    assert (path.name, path.read_bytes()) == ("data.bin", CONTENT)
    assert len(server.requests) == 1


def test_a_hit_writes_nothing_so_the_cache_may_be_read_only(server):
    path = fetch(f"{server.url}/data.bin", SHA256)
    path.with_name(".lock").unlink(missing_ok=True)
    before = path.parent.stat().st_mtime_ns
    path.parent.chmod(0o555)
    assert fetch(f"{server.url}/data.bin", SHA256) == path
    assert (list(path.parent.iterdir()), path.parent.stat().st_mtime_ns) == ([path], before)


def test_a_damaged_copy_is_replaced(server):
    fetch(f"{server.url}/data.bin", SHA256).write_bytes(b"damaged")
    assert fetch(f"{server.url}/data.bin", SHA256).read_bytes() == CONTENT


def test_a_wrong_checksum_is_refused_and_nothing_is_kept(server, private_cache):
    with pytest.raises(InputError, match=f"wrong checksum, sha256 {SHA256} instead of 0"):
        fetch(f"{server.url}/data.bin", "0" * 64)
    assert {file.name for file in private_cache.rglob("*") if file.is_file()} <= {".lock"}


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_a_broken_connection_is_picked_up(server, knows_ranges):
    server.cuts, server.knows_ranges = [1 << 17], knows_ranges
    assert fetch(f"{server.url}/data.bin", SHA256).read_bytes() == CONTENT
    assert [headers.get("Range") for _, headers in server.requests] == [None, "bytes=131072-"]


@pytest.mark.parametrize("first_bytes", [CONTENT, CONTENT[::-1]], ids=["right", "wrong"])
def test_a_later_run_continues_an_abandoned_download(server, private_cache, first_bytes):
    server.files["/data.bin"], server.cuts = first_bytes, [1 << 17, 0, 0, 0]
    with pytest.raises(InputError, match="keeps breaking"):
        fetch(f"{server.url}/data.bin", SHA256)
    assert not list(private_cache.rglob("data.bin"))
    server.files["/data.bin"], server.requests = CONTENT, []
    assert fetch(f"{server.url}/data.bin", SHA256).read_bytes() == CONTENT
    assert server.requests[0][1]["Range"] == "bytes=131072-"


def test_a_download_that_has_begun_outlasts_a_failed_reconnection(server):
    server.cuts = [1 << 17, "no answer"]
    assert fetch(f"{server.url}/data.bin", SHA256).read_bytes() == CONTENT
    assert len(server.requests) == 3


def test_a_gzip_file_that_the_server_calls_encoded_stays_as_it_is(server):
    packed = server.files["/data.gz"] = gzip.compress(CONTENT)
    assert fetch(f"{server.url}/data.gz", sha256(packed)).read_bytes() == packed


@pytest.mark.parametrize("spell", [str, lambda folder: folder.as_uri()], ids=["path", "file-url"])
def test_a_mirror_folder_comes_first(server, write, monkeypatch, spell):
    monkeypatch.setenv("PINBOOK_DATA_MIRROR", spell(write("镜 像/other.bin", CONTENT).parent))
    assert fetch(f"{server.url}/data.bin", SHA256, name="other.bin").read_bytes() == CONTENT
    assert not server.requests


def test_a_mirror_address_comes_first_and_alone_gets_its_password(serve, monkeypatch):
    mirror, official = serve(), serve()
    monkeypatch.setenv("PINBOOK_DATA_MIRROR", mirror.url.replace("//", "//me:secret@") + "/")
    fetch(f"{official.url}/data.bin", SHA256)
    assert "Authorization" in mirror.requests[0][1]
    assert not official.requests

    mirror.files["/new.bin"], official.files["/new.bin"] = b"wrong bytes", b"right bytes"
    assert fetch(f"{official.url}/new.bin", sha256(b"right bytes")).read_bytes() == b"right bytes"
    assert "Authorization" not in official.requests[0][1]


def test_a_source_may_have_several_addresses(serve):
    lacking, wrong, right = serve(), serve(), serve()
    lacking.files, wrong.files = {}, {"/data.bin": b"a login page"}
    first, *others = (f"{each.url}/data.bin" for each in (lacking, wrong, right))
    assert fetch(first, SHA256, also_at=others).read_bytes() == CONTENT
    assert wrong.requests


def test_a_probe_names_each_place_that_failed_and_keeps_nothing(server, monkeypatch, private_cache):
    monkeypatch.setenv("PINBOOK_DATA_MIRROR", "http://me:secret@127.0.0.1:9/")
    assert download.why_unreachable([f"{server.url}/data.bin"], "data.bin") is None
    assert download.why_unreachable([f"{server.url}/absent"], "absent") == (
        "PINBOOK_DATA_MIRROR: no connection; 127.0.0.1: HTTP status 404"
    )
    assert not list(private_cache.rglob("*"))


def test_hf_endpoint_stands_in_for_the_hub(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/hub/")
    server.files["/hub/owner/model/resolve/main/weights"] = CONTENT
    assert fetch(f"{download.HUB}owner/model/resolve/main/weights", SHA256).read_bytes() == CONTENT


@pytest.mark.parametrize(
    "template", ["http://me:secret@{}/secret?key=secret", "ftp://me:secret@{}", "http://secret@[{}"]
)
def test_no_message_shows_a_credential(server, monkeypatch, capsys, template):
    for name in ("PINBOOK_DATA_MIRROR", "HF_ENDPOINT"):
        monkeypatch.setenv(name, template.format(server.url.removeprefix("http://")))
    with pytest.raises(InputError, match=r"PINBOOK_DATA_MIRROR: .*HF_ENDPOINT: ") as raised:
        fetch(f"{download.HUB}absent.bin", SHA256)
    assert "secret" not in str(raised.value) + capsys.readouterr().err
    assert raised.value.__context__ is None


def test_certificates_are_checked_against_ssl_cert_file(serve, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    url = f"{serve(context).url}/data.bin"
    with pytest.raises(InputError, match="set SSL_CERT_FILE"):
        fetch(url, SHA256)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert fetch(url, SHA256).read_bytes() == CONTENT


def test_an_archive_can_be_pinned_by_its_members(server):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("set/edges.txt", "1, 2")
        archive.writestr("set/README", "free to change")
    server.files["/set.zip"] = packed.getvalue()
    url = f"{server.url}/set.zip"
    assert fetch(url, {"set/edges.txt": sha256(b"1, 2")}).read_bytes() == packed.getvalue()
    with pytest.raises(InputError, match=r"member set/edges\.txt differs"):
        fetch(url, {"set/edges.txt": SHA256})
    with pytest.raises(InputError, match=r"lacks the member set/nodes\.txt"):
        fetch(url, {"set/nodes.txt": SHA256})
    with pytest.raises(InputError, match="not an intact archive"):
        fetch(f"{server.url}/data.bin", {"set/edges.txt": SHA256})


def test_bad_requests_name_their_cause(server, monkeypatch, write):
    url = f"{server.url}/data.bin"
    with pytest.raises(InputError, match="plain file name"):
        fetch(url, SHA256, name="../data.bin")
    with pytest.raises(InputError, match="hexadecimal"):
        fetch(url, "../abc")
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        fetch(url, SHA256)
    monkeypatch.setenv("PINBOOK_CACHE", str(write("a file", "")))
    with pytest.raises(InputError, match="Set PINBOOK_CACHE"):
        fetch(url, SHA256)


def test_the_host_command_can_import_fetch_without_the_readers():
    code = "import sys; from pinbook_shared.data import fetch, unpack; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "chardet", "requests", "rich"} & set(loaded)
