"""Choosing an exam's images."""

import json

import numpy as np
import pytest

from bidsapp.dataset.exams import find_exam, read_filters
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import encode_image


def add(root, ending, slices=30, slice_mm=5, pixel_mm=2, **sidecar):
    side = round(150 / pixel_mm)
    image = Image(np.ones((side, side, slices), np.uint8), np.diag([pixel_mm, pixel_mm, slice_mm, 1]))
    write_file(root / f"sub-01/anat/sub-01_{ending}.nii.gz", encode_image(image))
    if sidecar:
        write_file(root / f"sub-01/anat/sub-01_{ending}.json", json.dumps(sidecar))


def notes(root):
    return " ".join(find_exam(root, "sub-01", "n/a", {}).notes)


def chosen(root, filters=None):
    if filters:
        (root / "filter.json").write_text(json.dumps(filters))
    exam = find_exam(root, "sub-01", "n/a", read_filters(root / "filter.json" if filters else None))
    return {name: path.name[7:-7] for name, path in exam.images.items()}


@pytest.mark.parametrize(
    "label", ["ce-gad", "ce-Gd", "ce-Dotarem", "acq-post", "acq-mprageGd", "acq-CE", "acq-t1c", "acq-postcontrast"]
)
def test_post_contrast_labels(tmp_path, label):
    add(tmp_path, f"{label}_T1w")
    assert list(chosen(tmp_path)) == ["t1c"]


@pytest.mark.parametrize(
    "label",
    ["ce-none", "ce-pre", "ce-preGd", "ce-nocontrast", "acq-space", "acq-postop", "acq-precontrast", "acq-nogad"],
)
def test_labels_that_are_not_contrast(tmp_path, label):
    add(tmp_path, f"{label}_T1w")
    assert list(chosen(tmp_path)) == ["t1"]


def test_sidecars_are_inherited_and_the_nearest_wins(tmp_path):
    add(tmp_path, "run-1_T1w")
    add(tmp_path, "run-2_T1w")
    (tmp_path / "T1w.json").write_text('{"ContrastBolusIngredient": "GADOLINIUM"}')
    (tmp_path / "sub-01/anat/sub-01_run-2_T1w.json").write_text('{"ContrastBolusIngredient": "NONE"}')
    assert chosen(tmp_path) == {"t1c": "run-1_T1w", "t1": "run-2_T1w"}


def test_whole_brain_then_finest_then_last_run(tmp_path):
    add(tmp_path, "acq-slab_T2w", 40, 1)
    add(tmp_path, "acq-thick_run-11_T2w")
    for run in (2, 10):
        add(tmp_path, f"run-{run}_T2w", 50, 3)
    add(tmp_path, "inplaneT2", 150, 1)
    add(tmp_path, "part-phase_T2w", 150, 1)
    assert chosen(tmp_path) == {"t2": "run-10_T2w"}
    assert "chose sub-01_run-10_T2w.nii.gz over" in find_exam(tmp_path, "sub-01", "n/a", {}).notes[0]
    assert chosen(tmp_path, {"t2w": {"run": 2}}) == {"t2": "run-2_T2w"}


def test_the_filter_file_says_which_image_has_contrast(tmp_path):
    add(tmp_path, "acq-a_T1w")
    add(tmp_path, "acq-b_T1w")
    assert chosen(tmp_path, {"t1c": {"acquisition": "b"}, "bold": {}}) == {"t1c": "acq-b_T1w", "t1": "acq-a_T1w"}
    with pytest.raises(InputError, match="aquisition is not a BIDS entity"):
        chosen(tmp_path, {"t1c": {"aquisition": "b"}})


def test_thin_slices_go_before_small_pixels(tmp_path):
    add(tmp_path, "acq-mprage_ce-gad_T1w", 150, 1, 1)
    add(tmp_path, "acq-tse_ce-gad_T1w", 30, 5, 0.43)
    assert chosen(tmp_path) == {"t1c": "acq-mprage_ce-gad_T1w"}


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("ce-gad_run-2_T1w", {"ImageType": ["DERIVED", "PRIMARY", "M", "SUB"]}),
        ("ce-gad_run-2_T1w", {"ImageType": ["DERIVED", "SECONDARY", "MPR"]}),
        ("ce-gad_run-2_T1w", {"SeriesDescription": "t1_mprage_SUB"}),
        ("ce-gad_run-2_T1w", {"Modality": "CT"}),
        ("acq-subtraction_ce-gad_T1w", {}),
        ("acq-mprageSub_ce-gad_T1w", {}),
        ("ce-gad_rec-mpr_T1w", {}),
        ("ce-gad_rec-reformat_T1w", {}),
        ("ce-gad_chunk-1_T1w", {}),
    ],
)
def test_the_original_goes_before_what_is_made_of_it(tmp_path, name, sidecar):
    add(tmp_path, "ce-gad_run-1_T1w", ImageType=["ORIGINAL", "PRIMARY", "M"])
    add(tmp_path, name, 150, 1, 1, **sidecar)
    assert chosen(tmp_path) == {"t1c": "ce-gad_run-1_T1w"}
    assert name in notes(tmp_path)


@pytest.mark.parametrize("names", [["acq-sub_ce-gad_T1w"], ["ce-gad_chunk-1_T1w", "ce-gad_chunk-2_T1w"]])
def test_a_subtraction_or_a_chunk_never_stands_for_the_scan(tmp_path, names):
    for name in [*names, "FLAIR"]:
        add(tmp_path, name)
    with pytest.raises(InputError, match=f"no usable post-contrast T1: passed over sub-01_{names[0]}"):
        chosen(tmp_path)


@pytest.mark.parametrize(
    "echoes", [{"echo-1": None, "echo-2": None}, {"echo-2": 0.012, "echo-1": 0.1}, {"run-2": 0.015, "run-1": 0.09}]
)
def test_the_t2_is_the_late_echo(tmp_path, echoes):
    for name, echo_s in echoes.items():
        add(tmp_path, f"{name}_T2w", **({"EchoTime": echo_s} if echo_s else {}))
    assert chosen(tmp_path) == {"t2": f"{list(echoes)[1]}_T2w"}


def test_an_agent_in_every_sidecar_says_nothing(tmp_path):
    for name in ("T1w", "ce-gad_T1w", "FLAIR"):
        add(tmp_path, name, ContrastBolusAgent="Gadovist")
    assert chosen(tmp_path) == {"t1c": "ce-gad_T1w", "t1": "T1w", "flair": "FLAIR"}
    for path in tmp_path.glob("sub-01/anat/*ce-gad*"):
        path.rename(path.with_name(path.name.replace("ce-gad", "run-2")))
    with pytest.raises(InputError, match="not known which of"):
        chosen(tmp_path)
    assert chosen(tmp_path, {"t1c": {"run": 2}, "t1w": {"run": None}}) == {
        "t1c": "run-2_T1w",
        "t1": "T1w",
        "flair": "FLAIR",
    }


def test_other_suffixes_are_taken_or_named_and_a_filter_picks_them(tmp_path):
    for name in ("T1ce", "flair", "T1w", "SWI"):
        add(tmp_path, name)
    assert chosen(tmp_path) == {"t1c": "T1ce", "t1": "T1w", "flair": "flair"}
    assert all(name in notes(tmp_path) for name in ("took sub-01_T1ce", "took sub-01_flair", "passed over sub-01_SWI"))
    (tmp_path / "sub-01/anat/sub-01_T1ce.nii.gz").rename(tmp_path / "sub-01/anat/sub-01_T1km.nii.gz")
    assert "no post-contrast T1 was recognized" in find_exam(tmp_path, "sub-01", "n/a", {}).warnings[0]
    assert chosen(tmp_path, {"t1c": {"suffix": "T1km"}})["t1c"] == "T1km"


def test_without_contrast_the_masks_lie_on_the_finest_whole_brain(tmp_path):
    add(tmp_path, "T1w")
    add(tmp_path, "T2w", 40, 1, 1)
    assert find_exam(tmp_path, "sub-01", "n/a", {}).reference == "t1"
    add(tmp_path, "FLAIR", 150, 1, 1)
    assert find_exam(tmp_path, "sub-01", "n/a", {}).reference == "flair"
