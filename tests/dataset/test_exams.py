"""Choosing an exam's images, and reading supplied masks."""

import json

import numpy as np
import pytest
from helpers import write_text_table

from bidsapp.dataset.exams import find_exam, read_filters
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.masks import find_supplied, given_mask
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import encode_image


def add(root, ending, slices=30, slice_mm=5):
    image = Image(np.ones((16, 16, slices), np.uint8), np.diag([14, 14, slice_mm, 1]))
    write_file(root / f"sub-01/anat/sub-01_{ending}.nii.gz", encode_image(image))


def chosen(root, filters=None):
    if filters:
        (root / "filter.json").write_text(json.dumps(filters))
    exam = find_exam(root, "sub-01", None, read_filters(root / "filter.json" if filters else None))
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
    assert "chose sub-01_run-10_T2w.nii.gz over" in find_exam(tmp_path, "sub-01", None, {}).notes[0]
    assert chosen(tmp_path, {"t2w": {"run": 2}}) == {"t2": "run-2_T2w"}


def test_the_filter_file_says_which_image_has_contrast(tmp_path):
    add(tmp_path, "acq-a_T1w")
    add(tmp_path, "acq-b_T1w")
    assert chosen(tmp_path, {"t1c": {"acquisition": "b"}, "bold": {}}) == {"t1c": "acq-b_T1w", "t1": "acq-a_T1w"}
    with pytest.raises(InputError, match="aquisition is not a BIDS entity"):
        chosen(tmp_path, {"t1c": {"aquisition": "b"}})


HEAD = Image(np.arange(8 * 4 * 4, dtype=np.float32).reshape(8, 4, 4), np.diag([10.0, 10, 10, 1]))


def supplied(root, values, phase=None, table=(), affine=HEAD.affine):
    """The labels along x that come of a mask with these values along its own first axis."""
    data = np.zeros((8, 4, 4), np.float32)
    data[:] = np.array(values)[:, None, None]
    write_file(ExamFiles(root, "sub-01", "n/a").mask("tumor"), encode_image(Image(data, affine)))
    if table:
        write_text_table(root / "dseg.tsv", "index name", *table)
    files = ExamFiles(root / "out", "sub-01", "n/a")
    return (
        given_mask(files.mask("tumor"), find_supplied([root], files, "tumor"), "tumor", HEAD, phase)
        .image.data[:, 0, 0]
        .tolist()
    )


def test_supplied_labels_follow_their_table(tmp_path):
    table = ["1 Edema", "2 non-enhancing", "3 resection_cavity", "7 Enhancing_tumor"]
    assert supplied(tmp_path, [0, 1, 2, 3, 7, 0, 0, 0], table=table) == [0, 2, 1, 4, 3, 0, 0, 0]
    with pytest.raises(InputError, match="label 5 has no meaning"):
        supplied(tmp_path, [5] * 8)
    with pytest.raises(InputError, match="'cyst'"):
        supplied(tmp_path, [1] * 8, table=["1 cyst"])


def test_label_4_without_a_table(tmp_path):
    assert supplied(tmp_path, [4, 2, 1, 0, 0, 0, 0, 0], "before")[0] == 3
    assert supplied(tmp_path, [4, 3, 1, 0, 0, 0, 0, 0], "before")[0] == 4
    assert supplied(tmp_path, [0, 0, 0, 0, 0, 1, 2, 4])[-1] == 3  # bright on the scan
    for values, phase in (([4, 2, 1, 0, 0, 0, 0, 0], None), ([0, 0, 0, 0, 0, 1, 2, 4], "after")):
        with pytest.raises(InputError, match="label 4 could be a cavity"):
            supplied(tmp_path, values, phase)


def test_a_supplied_mask_is_placed_by_its_affine(tmp_path):
    mirrored = np.array([[-10.0, 0, 0, 70], [0, 10, 0, 0], [0, 0, 10, 0], [0, 0, 0, 1]])
    assert supplied(tmp_path, [3, 0, 0, 0, 0, 0, 0, 0], affine=mirrored) == [0, 0, 0, 0, 0, 0, 0, 3]
    mirrored[0, 3] = 500
    with pytest.raises(InputError, match="another space"):
        supplied(tmp_path, [3] * 8, affine=mirrored)
    with pytest.raises(InputError, match="whole numbers"):
        supplied(tmp_path, [0.5] * 8)
