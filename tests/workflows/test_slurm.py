"""scripts/check_slurm.sh covers a real Slurm; these cover what is submitted."""

import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import RUN
from small_cohort import add_exam

from bidsapp.cli.levels import settings_from
from bidsapp.cli.main import main, make_parser


def planned(capsys, *words):
    capsys.readouterr()
    assert main(["submit", *map(str, words), "--dry-run"]) == 0
    return [shlex.split(line) for line in capsys.readouterr().out.splitlines()]


def test_only_what_is_missing_is_submitted(tmp_path, capsys):
    root = tmp_path / "it's $HOME; é"
    for subject in ("sub-01", "sub-02"):
        add_exam(root, subject, "ses-1")
    words = [root / "bids", root / "out", "-d", root / "masks"]

    def subjects(*more):
        *jobs, group = planned(capsys, *words, *more)
        assert "group" in group
        return [job[job.index("--participant-label") + 1] for job in jobs]

    assert subjects() == ["sub-01", "sub-02"]
    assert main(planned(capsys, *words)[0][3:]) == 0
    assert subjects() == ["sub-02"]
    assert subjects("--rano", "2010") == ["sub-01", "sub-02"]
    os.utime(next(root.glob("bids/sub-01/*/anat/*")), (2e9, 2e9))
    assert subjects() == ["sub-01", "sub-02"]


def test_jobs_get_every_option_and_its_folder(tmp_path, capsys):
    add_exam(tmp_path, "sub-01", "ses-1")
    (tmp_path / "app.sif").touch()
    folders = [str(tmp_path / "bids"), str(tmp_path / "out")]
    options = [
        "-d",
        str(tmp_path / "masks"),
        "--rano",
        "2010",
        "--hotspots",
        "--column",
        "idh=none",
        "--nprocs",
        "3",
        "--adjust",
        "--device",
        "cuda",
    ]
    job, group = planned(capsys, *folders, *options, "--apptainer", tmp_path / "app.sif", "--gpus", "1")
    start = group.index(str(tmp_path / "app.sif")) + 1
    parser = make_parser(None)
    assert settings_from(parser.parse_args(group[start:])) == settings_from(
        parser.parse_args([*folders, "group", *options])
    )
    assert {*folders, str(tmp_path / "masks")} <= set(group[:start])
    assert ("--nv" in job, "--nv" in group) == (True, False)


def test_the_boutiques_descriptor_is_current_and_valid():
    path = RUN.with_name("boutiques.json")
    assert (
        json.loads(path.read_text()) == runpy.run_path(str(RUN.parent / "scripts/write_boutiques.py"))["descriptor"]()
    )
    result = subprocess.run([Path(sys.executable).with_name("bosh"), "validate", path], capture_output=True, text=True)
    assert result.stdout.strip() == "OK"


def test_two_folders_of_one_name_are_two_folders(tmp_path, capsys):
    add_exam(tmp_path, "sub-01", "ses-1")
    for reader in ("reader1", "reader2"):
        shutil.copytree(tmp_path / "masks", tmp_path / reader / "masks")
    words = [tmp_path / "bids", tmp_path / "out", "-d"]
    assert main(planned(capsys, *words, tmp_path / "reader1/masks")[0][3:]) == 0
    assert [len(planned(capsys, *words, tmp_path / reader / "masks")) for reader in ("reader1", "reader2")] == [1, 2]
