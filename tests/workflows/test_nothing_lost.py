"""Kills, crowds, full disks and read-only folders."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import RUN, command, gliometry, read_tsv, run, snapshot
from small_cohort import add_exam, arguments

from bidsapp.cli.main import main
from bidsapp.imaging.workers import Workers

# Ends the process just before its nth file would be put in place, with no clean-up at all.
KILLED = """
import os, sys
from bidsapp.cli.main import main
from bidsapp.workflows import participant
replace, left = os.replace, int(sys.argv[1])
def counted(*paths):
    global left
    left -= 1
    return replace(*paths) if left else os._exit(9)
os.replace = counted
main(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("one")
    add_exam(root, "sub-01", "ses-1")
    assert run(*arguments(root, out="clean")) == 0
    return root


@pytest.mark.parametrize("write", [1, 5, 6, 8, 12, 13, 19, 21, 22])
def test_a_kill_at_any_stage_then_a_rerun_gives_the_clean_outputs(root, write):
    words = list(map(str, arguments(root, out=f"killed-{write}")))
    assert subprocess.run([sys.executable, "-c", KILLED, str(write), *words], cwd=RUN.parent).returncode == 9
    assert main(words) == 0
    assert snapshot(root / f"killed-{write}") == snapshot(root / "clean")


@pytest.mark.parametrize("write", [6, 15])
def test_a_full_disk_is_named_and_a_rerun_mends_it(root, write, monkeypatch, capsys):
    calls = []

    def full(_):
        calls.append(1)
        if len(calls) >= write:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert run(*arguments(root, out=f"full-{write}")) == 74
    assert "No space left on device" in capsys.readouterr().err
    assert not list((root / f"full-{write}").rglob("*.partial"))
    assert run(*arguments(root, out=f"full-{write}")) == 0
    assert snapshot(root / f"full-{write}") == snapshot(root / "clean")


def test_eight_jobs_share_a_folder_and_two_share_a_subject(tmp_path):
    for number in range(1, 8):
        add_exam(tmp_path, f"sub-{number}", "ses-1")
    labels = [1, 1, 2, 3, 4, 5, 6, 7]
    jobs = [
        subprocess.Popen(command(*arguments(tmp_path), "--participant-label", label), stderr=subprocess.PIPE, text=True)
        for label in labels
    ]
    logs = [job.communicate()[1] for job in jobs]
    assert [job.returncode for job in jobs] == [0] * 8
    assert sum(": done" in log for log in logs) == 7
    rows = [read_tsv(path) for path in tmp_path.glob("out/sub-*/*burden*.tsv")]
    assert rows == [rows[0]] * 7


def test_a_dead_worker_fails_its_session_alone(tmp_path, monkeypatch, capsys):
    for session in ("ses-1", "ses-2"):
        add_exam(tmp_path, "sub-01", session, sequences=["t1c", "t2"])
    submit, deaths = Workers.submit, [(os._exit, 1)]

    def dying_once(self, *job, **options):
        return submit(self, *deaths.pop()) if deaths else submit(self, *job, **options)

    monkeypatch.setattr(Workers, "submit", dying_once)
    assert run(*arguments(tmp_path), "--nprocs", 1) == 1
    assert "a worker process died" in capsys.readouterr().err
    table = tmp_path / "out/sub-01/sub-01_desc-burden_measures.tsv"
    assert [row["status"] for row in read_tsv(table)] == ["failed", "ok"]
    assert run(*arguments(tmp_path)) == 0
    assert [row["status"] for row in read_tsv(table)] == ["ok", "ok"]


def test_a_template_that_cannot_be_fetched_is_named_before_any_work(root, monkeypatch, capsys):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setitem(sys.modules, "templateflow", SimpleNamespace(api=SimpleNamespace(get=offline)))
    assert run(*arguments(root, out="offline"), "--output-spaces", "MNI152NLin2009cAsym") == 65
    assert "not in TEMPLATEFLOW_HOME" in capsys.readouterr().err
    assert not (root / "offline/sub-01").exists()


def test_no_worker_outlives_a_killed_run():
    script = (
        "import os, time\nfrom bidsapp.imaging.workers import Workers\nw = "
        "Workers(1)\nprint(w.submit(os.getpid).result(), flush=True)\ntime.sleep(60)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=RUN.parent, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        worker = Path(f"/proc/{int(parent.stdout.readline())}/exe")
        assert worker.exists()
        parent.send_signal(signal.SIGKILL)
    for _ in range(300):
        if not worker.exists():
            break
        time.sleep(0.1)
    assert not worker.exists()


def test_the_whole_exam_is_repeatable_and_leaves_no_trace(tmp_path):
    """Real networks and registration, from another folder, with no usable home, and on other thread counts."""
    add_exam(tmp_path, "sub-01", "ses-1", sequences=["t1c", "flair"], seed=1)
    (tmp_path / "tmp").mkdir()
    before = snapshot(tmp_path / "bids")
    environment = os.environ | {"HOME": "/dev/null", "TMPDIR": str(tmp_path / "tmp"), "PYTHONPROFILEIMPORTTIME": "1"}
    for nprocs in (1, 2):
        log = gliometry(
            tmp_path / "bids", f"out{nprocs}", "participant", "--nprocs", nprocs, env=environment, cwd=tmp_path
        )
        imported = {line.split("|")[-1].strip() for line in log.splitlines()}
        assert "onnxruntime" in imported
        assert not {"torch", "monai", "templateflow"} & imported
    assert snapshot(tmp_path / "out1") == snapshot(tmp_path / "out2")
    assert snapshot(tmp_path / "bids") == before
    assert snapshot(tmp_path / "tmp") == {}
