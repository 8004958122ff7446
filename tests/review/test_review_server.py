"""The server's answers to plain requests."""

import json
from http.client import HTTPConnection

import nibabel as nib
import numpy as np
import psutil
import pytest
from helpers import gliometry, read_tsv, run, snapshot
from small_cohort import add_exam, arguments

from bidsapp.review.guard import MAX_UPLOAD_BYTES

NAMES = {"subject": "sub-01", "session": "ses-2"}


def ask(server, path, body=None, headers=(), *, token=True):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=120)
    prefix = f"/{server.address.split('/')[3]}" if token else ""
    content = None if body is None else json.dumps(body)
    connection.request("GET" if body is None else "POST", f"{prefix}/{path}", content, dict(headers))
    response = connection.getresponse()
    return response.status, response.read()


def visit(server, subject="sub-01", session="ses-2"):
    status, content = ask(server, f"api/visit?subject={subject}&session={session}")
    assert status == 200, content
    return json.loads(content)


def test_requests_without_the_token_or_from_elsewhere_are_refused(root, serve):
    (root / "secret.txt").write_text("secret")
    (root / "out/link.txt").symlink_to(root / "secret.txt")
    server = serve(root)
    listening = [one.laddr.ip for one in psutil.Process(server.process.pid).net_connections() if one.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    mark = NAMES | {"field": "review", "value": "rejected", "seen": ""}
    for path, body in (("", None), ("out/group.html", None), ("api/sessions", None), ("api/mark", mark)):
        assert ask(server, path, body, token=False)[0] == 403
        assert ask(server, f"{'x' * 43}/{path}", body, token=False)[0] == 403
        assert ask(server, path, body, {"Host": f"other.invalid:{server.port}"})[0] == 403
        for origin in ("http://other.invalid", "null", f"http://127.0.0.1:{server.port + 1}"):
            assert ask(server, path, body, {"Origin": origin})[0] == 403
    assert not (root / "out/review/marks.tsv").exists()
    assert ask(server, "out/group.html", headers={"Origin": f"http://127.0.0.1:{server.port}"})[0] == 200

    outside = [
        "out/../secret.txt",
        "out/%2e%2e/secret.txt",
        f"out/{root}/secret.txt",
        "out/link.txt",
        "static/../app.py",
    ]
    outside += ["api/visit?subject=..&session=ses-2", "api/layer?subject=sub-01&session=../..&name=t1c"]
    outside += ["api/layer?subject=sub-01&session=ses-2&name=../secret.txt"]
    assert [ask(server, path)[0] for path in outside] == [404] * len(outside)
    assert ask(server, "api/layer?subject=sub-01&session=ses-2&name=tumor&version=../../../secret.txt")[0] == 422
    assert ask(server, "api/save", {}, {"Content-Length": str(MAX_UPLOAD_BYTES + 1)})[0] == 413
    assert not any(server.address.split("/")[3] in path.read_text() for path in (root / "out/logs").glob("*.*"))


def test_an_edit_that_would_fail_the_session_changes_nothing(root, serve):
    server = serve(root)
    described = visit(server)
    before, edit = snapshot(root / "out"), NAMES | {"versions": described["versions"]}
    corner = [[0, j, k, 20, 3] for j in range(20) for k in range(20)]
    for changes, status, words in (
        ({"tumor": [[0, 0, 0, 10**6, 3]]}, 422, b"outside the scan"),
        ({"tumor": [[30, 30, 30, 1, 5]]}, 422, b"no label 5"),
        ({"tumor": [[-1, 30, 30, 1, 3]]}, 400, b"cannot be read"),
        ({"other": []}, 400, b"cannot be read"),
        ({"tumor": corner}, 422, b"outside the brain"),
    ):
        found, content = ask(server, "api/save", edit | {"changes": changes})
        assert (found, words in content) == (status, True), content
    assert snapshot(root / "out") == before
    assert ask(server, "api/save", edit | {"changes": {"tumor": corner[:1]}})[0] == 200
    assert "0.3 mL of the tumor mask lie outside the brain" in visit(server)["html"]


def test_a_mask_that_another_program_saved_is_not_overwritten(root, serve):
    server = serve(root)
    versions, path = visit(server)["versions"], next(root.glob("out/sub-01/ses-2/anat/*tumor_dseg.nii.gz"))
    mask = nib.load(path)
    nib.save(nib.Nifti1Image(np.asarray(mask.dataobj) % 3, mask.affine), path)
    theirs = path.read_bytes()
    assert ask(server, "api/save", NAMES | {"versions": versions, "changes": {"tumor": [[30, 30, 30, 1, 3]]}})[0] == 409
    assert path.read_bytes() == theirs
    assert "edited" in visit(server)["html"]


@pytest.mark.parametrize("has_logs", [True, False])
def test_the_group_level_runs_with_the_options_that_it_had(root, serve, has_logs):
    before = snapshot(root / "out")
    if not has_logs:
        (root / "out/logs/options.json").unlink()
    assert ask(serve(root), "api/group", {}) == (200, b'{"failures":0}')
    assert {row["criteria"] for row in read_tsv(root / "out/group/response.tsv")} == {"RANO 2010"}
    assert not has_logs or snapshot(root / "out") == before


def test_the_server_follows_a_run_that_is_made_while_it_is_up(root, serve):
    server = serve(root)
    assert "RANO 2010" in visit(server)["html"]
    next(root.glob("bids/sub-02/*/anat/*.nii.gz")).write_bytes(b"broken")
    assert "replaces calls that were made with --rano 2010" in gliometry(*arguments(root), code=1)
    assert "RANO 2.0" in visit(server)["html"]
    assert "Failed" in visit(server, "sub-02", "ses-1")["html"]
    mark = {"subject": "sub-02", "session": "ses-1", "field": "review", "seen": ""}
    assert [ask(server, "api/mark", mark | {"value": value})[0] for value in ("accepted", "rejected")] == [422, 200]


def test_a_small_edit_does_not_vouch_for_a_flair_that_was_never_scanned(tmp_path, serve):
    add_exam(tmp_path, "sub-01", "n/a")
    assert run(*arguments(tmp_path)[:3]) == 0
    path = next(tmp_path.glob("out/sub-01/anat/*tumor_dseg.nii.gz"))
    i, j, k = np.argwhere(np.asarray(nib.as_closest_canonical(nib.load(path)).dataobj) == 3)[0].tolist()
    server = serve(tmp_path)
    edit = {"subject": "sub-01", "session": "n/a", "versions": visit(server, session="n/a")["versions"]}
    assert ask(server, "api/save", edit | {"changes": {"tumor": [[i, j, k, 1, 2]]}})[0] == 200
    visit(server, session="n/a")
    (burden,) = read_tsv(next(tmp_path.glob("out/sub-01/*burden*.tsv")))
    assert (burden["mask_origin"], burden["flair_ml"], burden["nonenhancing_ml"]) == ("edited", "n/a", "n/a")
    assert "no FLAIR" in burden["reason"]


def test_the_command_says_what_is_missing(root, serve):
    assert "run the participant level first" in gliometry("review", root / "bids", root / "new", code=65)
    assert not (root / "new").exists()
    busy = serve(root).port
    assert f"--port {busy}" in gliometry("review", root / "bids", root / "out", "--port", busy, code=65)
