"""Supplied masks: what their numbers mean, and where they lie."""

import numpy as np
import pytest

from bidsapp.dataset.label_schemes import parse_scheme
from bidsapp.dataset.raw import write_exam, write_masks
from bidsapp.dataset.supplied import SuppliedMasks
from bidsapp.errors import InputError
from bidsapp.imaging.image import Image

# Along x: air, brain, and two bright voxels at the end.
LEVELS = np.array([0, 0, 0, 100, 100, 100, 100, 100, 200, 200], np.float32)
HEAD = Image(np.tile(LEVELS.repeat(3)[:, None, None], (1, 4, 4)), np.diag([5.0, 10, 10, 1]) + np.eye(4, k=3) * 7)


def put(root, values, subject="sub-01", session="n/a", affine=HEAD.affine):
    """The values are those of the last six steps along x."""
    data = np.tile(np.array([0] * 4 + values, np.float32).repeat(3)[:, None, None], (1, 4, 4))
    write_masks(root, subject, session, {"tumor": Image(data, affine)})


def read(root, phase=None, option=None):
    masks = SuppliedMasks([root], option)
    mask = masks.read(masks.find("sub-01", "n/a", "tumor"), "tumor", HEAD, phase)
    return mask.image.data[12::3, 0, 0].tolist(), mask.unknown


def table(root, names, file="dseg.tsv"):
    mark = "\t" if file.endswith("tsv") else ","
    (root / file).write_text(f"index{mark}name\n" + "".join(f"{i}{mark}{name}\n" for i, name in enumerate(names, 1)))


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["necrosis", "non-contrast-enhancing tumor", "contrast-enhancing tumor"], [1, 2, 3]),
        (["Edema", "non-enhancing", "Enhancing_tumor"], [2, 1, 3]),
        (["resection cavity", "T2/FLAIR hyperintensity", "post-resection enhancing tumor"], [4, 2, 3]),
        (["Non-enhancing tumor core (NETC)", "Surrounding non-enhancing FLAIR hyperintensity", "ET"], [1, 2, 3]),
        (["Necrotic and non-enhancing tumor core", "Peritumoral edema", "GD-enhancing tumor"], [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("file", ["dseg.tsv", "dseg.csv"])
def test_a_table_says_what_the_labels_mean(tmp_path, names, labels, file):
    put(tmp_path, [0, 0, 0, 1, 2, 3])
    table(tmp_path, names, file)
    assert read(tmp_path)[0][3:] == labels


@pytest.mark.parametrize("name", ["cyst", "tumor", "tumor core", "whole tumor", "not enhancing", "enhancing cavity"])
def test_a_name_that_is_on_no_list_is_refused(tmp_path, name):
    put(tmp_path, [0, 0, 0, 0, 1, 1])
    table(tmp_path, [name])
    with pytest.raises(InputError, match=f"dseg.tsv, line 2: name is '{name}'.*--mask-labels"):
        read(tmp_path)
    assert read(tmp_path, option="1=enhancing")[0][-1] == 3


@pytest.mark.parametrize(
    ("option", "values", "labels", "unknown"),
    [
        ("hd-glio", [1, 2], [2, 3], ("necrosis", "cavity")),
        ("BraTS2021", [2, 4], [2, 3], ("cavity",)),
        ("gliometry", [2, 4], [2, 4], ()),
        ("1=enhancing", [0, 1], [0, 3], ("necrosis", "flair", "cavity")),
        ("255=edema, 7=background", [255, 7], [2, 0], ("necrosis", "enhancing", "cavity")),
    ],
)
def test_the_option_says_it_and_what_the_scheme_lacks_is_unknown(tmp_path, option, values, labels, unknown):
    put(tmp_path, [0, 0, 0, 0, *values])
    assert read(tmp_path, option=option) == ([0, 0, 0, 0, *labels], unknown)


@pytest.mark.parametrize("text", ["brats", "1=tumor", "1=flair,1=enhancing", "0=flair", "flair=1"])
def test_a_scheme_that_cannot_be_read_is_refused(text):
    with pytest.raises(InputError, match="--mask-labels"):
        parse_scheme(text)


def test_the_option_and_a_table_must_agree(tmp_path):
    put(tmp_path, [0, 0, 0, 0, 1, 2])
    table(tmp_path, ["necrosis", "flair"])
    with pytest.raises(InputError, match="but --mask-labels says"):
        read(tmp_path, option="hd-glio")


@pytest.mark.parametrize("values", [[0, 0, 1, 1, 2, 2], [0, 0, 0, 0, 1, 1], [0, 0, 2, 2, 0, 0]])
def test_a_folder_that_could_be_in_another_scheme_is_refused(tmp_path, values):
    put(tmp_path, values)
    with pytest.raises(InputError, match="--mask-labels"):
        read(tmp_path)


def test_the_whole_folder_decides_and_each_mask_must_bear_it_out(tmp_path):
    put(tmp_path, [0, 0, 1, 2, 3, 3], "sub-02")
    for values, phase in (([0, 0, 2, 2, 0, 0], None), ([0, 0, 4, 2, 0, 0], "after")):
        put(tmp_path, values)
        assert read(tmp_path, phase) == (values, ())
    for values, phase, cause in (
        ([0, 0, 1, 1, 2, 2], None, "label 2 is the one that looks like enhancement"),
        ([0, 0, 1, 2, 4, 4], None, "label 4 is the one that looks like enhancement"),
        ([0, 0, 4, 2, 0, 0], "before", "the scan precedes surgery"),
        ([0, 0, 1, 1, 0, 0], None, "only label 1"),
        ([0, 0, 5, 1, 3, 3], None, "label 5 has no meaning"),
    ):
        put(tmp_path, values)
        with pytest.raises(InputError, match=cause):
            read(tmp_path, phase)


def test_label_4_in_a_folder_without_a_3(tmp_path):
    put(tmp_path, [0, 0, 1, 2, 4, 4])
    assert read(tmp_path, "before")[0] == read(tmp_path)[0] == [0, 0, 1, 2, 3, 3]
    with pytest.raises(InputError, match="label 4 could be a cavity"):
        read(tmp_path, "after")
    put(tmp_path, [0, 4, 1, 2, 0, 0])
    with pytest.raises(InputError, match="label 4 could be a cavity"):
        read(tmp_path)


def test_a_supplied_mask_is_placed_by_its_affine(tmp_path):
    mirrored = HEAD.affine @ np.array([[-1, 0, 0, 29], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    put(tmp_path, [3, 0, 0, 0, 0, 0], affine=mirrored)
    assert read(tmp_path)[0] == [0, 3, 0, 0, 0, 0]
    for affine, cause in ((mirrored + np.eye(4, k=3) * 500, "another space"), (np.diag([5, 10, 10, 1]), "its header")):
        put(tmp_path, [3] * 6, affine=affine)
        with pytest.raises(InputError, match=cause):
            read(tmp_path)
    put(tmp_path, [0.5] * 6)
    with pytest.raises(InputError, match="whole numbers"):
        read(tmp_path)


@pytest.mark.parametrize(("subject", "session"), [("sub-01", "ses-1"), ("sub-1", "ses-01"), ("sub-01", "n/a")])
def test_a_mask_that_matches_no_session_is_an_error(tmp_path, subject, session):
    write_exam(tmp_path / "bids", "sub-01", "ses-01", {"t1c": HEAD})
    put(tmp_path / "masks", [3] * 6, "sub-01", "ses-01")
    put(tmp_path / "masks", [3] * 6, "sub-99", "ses-01")
    SuppliedMasks([tmp_path / "masks"]).require_sessions(tmp_path / "bids", ["sub-01"])
    with pytest.raises(InputError, match=r"sub-99.*matches no session"):
        SuppliedMasks([tmp_path / "masks"]).require_sessions(tmp_path / "bids", None)
    put(tmp_path / "masks", [3] * 6, subject, session)
    with pytest.raises(InputError, match="matches no session"):
        SuppliedMasks([tmp_path / "masks"]).require_sessions(tmp_path / "bids", ["sub-01"])
