import gzip
import hashlib
import shutil
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from kbf_jax.errors import InputError
from kbf_jax.io.downloads.datasets import DATASETS, ROLES, data_folder, fetch
from kbf_jax.io.load import load


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Unless a test names its own server, every download goes to a closed loopback port."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("KBF_DATA_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("KBF_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture
def serve():
    servers = []

    def start(folder):
        server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def mirror(write, tmp_path, monkeypatch):
    """A folder of two made-up cans, registered in place of the real ones."""
    text = "".join(f"{1000 - x}" + ",10" * 4 + ",1" * 3 + "\r\n" for x in range(12))
    names = ["1_a can.csv", "2_another.csv"]
    for name in names:
        write(text, f"mirror/paint-ftir/{name}")
    checksums = dict.fromkeys(names, hashlib.sha256(text.encode()).hexdigest())
    monkeypatch.setitem(DATASETS, "paint-ftir", replace(DATASETS["paint-ftir"], checksums=checksums))
    return tmp_path / "mirror"


def test_a_download_becomes_three_tables(mirror, serve, monkeypatch, tmp_path):
    monkeypatch.setenv("KBF_DATA_URL", serve(mirror))
    folder = fetch("paint-ftir")
    assert folder == data_folder() / "paint-ftir" == tmp_path / "data" / "paint-ftir"
    tables = load({role: folder / f"{role}.csv.gz" for role in ROLES}).tables
    assert tables["population"].labels.tolist() == ["can001"] * 7
    assert tables["known"].values.tolist() == [[1, 1, 1]] * 4
    assert tables["trace"].values.tolist() == [[2, 2, 2]] * 3
    assert tables["trace"].axis.tolist() == [992, 996, 1000]


def test_originals_in_place_need_no_network(mirror):
    shutil.copytree(mirror, data_folder() / "originals")
    assert len(list(fetch("paint-ftir").iterdir())) == 3


def test_a_wrong_checksum_is_refused(mirror, serve):
    (mirror / "paint-ftir" / "2_another.csv").write_text("changed")
    with pytest.raises(InputError, match=r"2_another\.csv does not have the published checksum"):
        fetch("paint-ftir", base_url=serve(mirror))
    assert not (data_folder() / "paint-ftir").exists()


def test_offline_the_message_says_which_files_go_where():
    with pytest.raises(InputError) as error:
        fetch("glass-nfi")
    folder = str(data_folder() / "originals" / "glass-nfi")
    for wanted in ["training.csv", "triplo.csv", "duplo.csv", folder, DATASETS["glass-nfi"].url]:
        assert wanted in str(error.value)


def test_the_catalogue():
    assert len(DATASETS["paint-ftir"].checksums) == 166
    with pytest.raises(InputError, match="glass-nfi, paint-ftir"):
        fetch("glass")


def test_real_glass(originals, real_data, serve):
    folder = fetch("glass-nfi", base_url=serve(originals))
    for role in ROLES:
        assert (folder / f"{role}.csv").read_bytes() == (real_data / "glass-nfi" / f"{role}.csv").read_bytes()


def test_real_paint_as_far_as_the_first_three_cans(originals, real_data, serve, monkeypatch):
    paint = DATASETS["paint-ftir"]
    monkeypatch.setitem(
        DATASETS, "paint-ftir", replace(paint, checksums=dict([*paint.checksums.items()][:3]))
    )
    folder = fetch("paint-ftir", base_url=serve(originals))
    for role, rows in zip(ROLES, (14, 4, 3), strict=True):
        ours, theirs = (
            gzip.decompress((place / f"{role}.csv.gz").read_bytes()).splitlines()
            for place in (folder, real_data / "paint-ftir")
        )
        assert ours == theirs[: 1 + rows]
