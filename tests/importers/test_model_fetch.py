import hashlib
import io
import sys
import zipfile

import pytest
from helpers import gliometry

from bidsapp.cli.main import make_parser
from bidsapp.errors import InputError
from bidsapp.importers.catalog import CATALOG
from bidsapp.importers.fetch import CHECKSUM, fetch


def archive():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as packed:
        packed.writestr("wanted/fold_0/weights", "numbers")
        packed.writestr("wanted_too/weights", "more numbers")
    return stream.getvalue()


FILES = {"/model.zip": archive(), "/model.pt": b"weights", "/cut.pt": b"weig", "/page.zip": b"<html>"}


def checksum(name):
    return f"sha256:{hashlib.sha256(FILES[name]).hexdigest()}"


@pytest.fixture
def server(serve):
    return serve(FILES)


def test_list_gives_each_license_and_checksum():
    text = gliometry("models", "list")
    assert "not validated on real post-operative scans" in text
    for name, entry in CATALOG.items():
        assert entry.checksum is None or CHECKSUM.fullmatch(entry.checksum)
        assert (
            f"{name}\n  {entry.summary}\n  license: {entry.license}\n  checksum: {entry.checksum or 'unknown'}" in text
        )


def test_fetch_unpacks_and_says_what_comes_next(server, tmp_path):
    mirror = ("--url", f"{server}/model.zip", "--checksum", checksum("/model.zip"))
    text = gliometry("models", "fetch", "hd-glio", tmp_path / "got", *mirror)
    assert (tmp_path / "got/wanted/fold_0/weights").read_text() == "numbers"
    assert f"models import {tmp_path / 'got'} MODEL_DIR --as hd-glio" in text


def test_a_mirror_is_held_to_the_listed_checksum(server, tmp_path):
    text = gliometry("models", "fetch", "synthstrip", tmp_path / "got", "--url", f"{server}/model.pt", code=65)
    assert CATALOG["synthstrip"].checksum in text
    assert not list(tmp_path.iterdir())


def test_without_a_checksum_the_user_must_agree(server, tmp_path):
    command = ("models", "fetch", "raidionics-brain", tmp_path / "got", "--url", f"{server}/model.pt")
    assert "--unverified" in gliometry(*command, code=65)
    assert checksum("/model.pt") in gliometry(*command, "--unverified")
    assert (tmp_path / "got/model.pt").read_bytes() == b"weights"


def test_only_the_wanted_folder_is_unpacked(server, tmp_path):
    fetch(f"{server}/model.zip", checksum("/model.zip"), tmp_path / "got", "wanted")
    assert [path.name for path in (tmp_path / "got").iterdir()] == ["wanted"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("/absent.pt", "404"), ("/cut.pt", "4 bytes read"), ("/page.zip", "cannot be unpacked")],
)
def test_a_failure_leaves_nothing(server, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        fetch(server + name, None, tmp_path / "got")
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(server, tmp_path):
    (tmp_path / "mine").touch()
    with pytest.raises(InputError, match="not empty"):
        fetch(f"{server}/model.pt", None, tmp_path)


@pytest.mark.parametrize("words", [["models", "import", "a", "b"], ["train", "a", "b", "--labels", "c"]])
def test_a_missing_extra_is_named(monkeypatch, words):
    monkeypatch.setitem(sys.modules, "monai", None)
    arguments = make_parser(words[0]).parse_args(words[1:])
    with pytest.raises(InputError, match=r"monai.*\[train\]"):
        arguments.run(arguments)
