import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.conninfo import conninfo_to_dict

from signoff import datadir


@pytest.fixture(autouse=True)
def folder(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("d") / "data"
    monkeypatch.setenv("SIGNOFF_DATA_DIR", str(path))
    return path


def test_racing_first_uses_agree_on_one_key(folder):
    together = threading.Barrier(16)

    def first_use(_):
        together.wait()
        return datadir.secret_key()

    with ThreadPoolExecutor(16) as threads:
        assert len(set(threads.map(first_use, range(16)))) == 1
    assert [path.name for path in folder.iterdir()] == ["secret_key"]


def test_a_folder_made_by_hand_is_closed_to_others(folder):
    folder.mkdir()
    folder.chmod(0o775)
    assert datadir.data_dir().stat().st_mode & 0o777 == 0o700


def test_every_spelling_of_the_folder_gives_one_address(folder, monkeypatch):
    address = datadir.database_url()
    (folder.parent / "link").symlink_to(folder)
    monkeypatch.chdir(folder.parent)
    monkeypatch.setenv("HOME", str(folder.parent))
    for spelling in ("data", "./data/", "link", "~/data", f" {folder}\r"):
        monkeypatch.setenv("SIGNOFF_DATA_DIR", spelling)
        assert datadir.database_url() == address


@pytest.mark.parametrize("name", ["long" * 30, "a,b", "a b", "it's"])
def test_a_path_unfit_for_a_socket_gets_a_short_private_folder(folder, monkeypatch, name):
    monkeypatch.setenv("SIGNOFF_DATA_DIR", str(folder / name))
    host = conninfo_to_dict(datadir.database_url())["host"]
    parent = datadir.socket_dir().parent
    assert len(host) <= datadir.LONGEST_SOCKET_DIR
    assert not set(", '") & set(host)
    assert parent.stat().st_mode & 0o777 == 0o700
    shutil.rmtree(parent)


def test_another_user_s_folder_is_refused(folder, monkeypatch):
    folder.mkdir()
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    with pytest.raises(datadir.SetupError, match="belongs to another user"):
        datadir.secret_key()


def test_an_emptied_key_is_not_used(folder):
    datadir.secret_key()
    (folder / "secret_key").write_text("\n")
    with pytest.raises(datadir.SetupError, match="is empty"):
        datadir.secret_key()
