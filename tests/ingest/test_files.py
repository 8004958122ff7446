import gzip
import json

import nibabel as nib
import numpy as np
import pytest
from helpers import read_tsv
from plans import edit_plan, images_in, named
from simulated_dicom import small_image

from bidsapp.files import write_file
from bidsapp.imaging.nifti import encode_image, read_image


def write_files(root, *names, labels=(1, 2)):
    for seed, name in enumerate(names):
        image = small_image(seed)
        if "seg" in name.lower():
            image = image.with_data(np.array([0, *labels], np.uint8)[image.data.astype(int) % (len(labels) + 1)])
        write_file(root / "source" / f"{name}.nii.gz", encode_image(image))


def planned(root, run_import, expected, *options):
    write_files(root, *expected)
    said = run_import("--dry-run", *options)
    assert named(root) == {f"{name}.nii.gz": row for name, row in expected.items()}
    return said


LUMIERE = "Imaging/Patient-001/week-"
HD_GLIO = "HD-GLIO-AUTO-segmentation/native/segmentation_CT1_origspace"
DEEPBRATUMIA = "DeepBraTumIA-segmentation/native/segmentation/ct1_seg_mask"
UPENN, UCSF = "UPENN-GBM-00002", "UCSF-PDGM-0429"
TREES = {
    "brats 2018": {
        "HGG/Brats18_2013_2_1/Brats18_2013_2_1_t1ce": "sub-Brats18201321 ses-preop t1c",
        "HGG/Brats18_2013_2_1/Brats18_2013_2_1_seg": "sub-Brats18201321 ses-preop mask",
    },
    "brats 2023": {
        "BraTS-GLI-00008-000/BraTS-GLI-00008-000-t1n": "sub-BraTSGLI00008 ses-000 t1",
        "BraTS-GLI-00008-000/BraTS-GLI-00008-000-t2f": "sub-BraTSGLI00008 ses-000 flair",
        "BraTS-GLI-00008-001/BraTS-GLI-00008-001-t2w": "sub-BraTSGLI00008 ses-001 t2",
    },
    "lumiere": {
        f"{LUMIERE}000-1/CT1": "sub-Patient001 ses-week000n1 t1c",
        f"{LUMIERE}044/T1": "sub-Patient001 ses-week044 t1",
        f"{LUMIERE}044/{HD_GLIO}": "sub-Patient001 ses-week044 mask",
        f"{LUMIERE}000-1/{DEEPBRATUMIA}": "sub-Patient001 ses-week000n1 other",
        f"{LUMIERE}044/DeepBraTumIA-segmentation/atlas/skull_strip/t1_skull_strip": "sub-Patient001 ses-week044 other",
    },
    "upenn": {
        f"images_structural/{UPENN}_11/{UPENN}_11_T1GD": "sub-UPENNGBM00002 ses-preop t1c",
        f"images_structural_unstripped/{UPENN}_11/{UPENN}_11_T1GD_unstripped": "sub-UPENNGBM00002 ses-preop other",
        f"images_structural_unstripped/{UPENN}_21/{UPENN}_21_T2_unstripped": "sub-UPENNGBM00002 ses-followup t2",
        f"images_segm/{UPENN}_11_segm": "sub-UPENNGBM00002 ses-preop mask",
        f"automated_segm/{UPENN}_11_automated_approx_segm": "sub-UPENNGBM00002 ses-preop other",
        f"images_DSC/{UPENN}_11/{UPENN}_11_DSC_PSR": "sub-UPENNGBM00002 ses-preop other",
    },
    "ucsf": {
        f"{UCSF}_nifti/{UCSF}_T1c": "sub-UCSFPDGM0429 ses-preop t1c",
        f"{UCSF}_nifti/{UCSF}_T1c_bias": "sub-UCSFPDGM0429 ses-preop other",
        f"{UCSF}_nifti/{UCSF}_ADC": "sub-UCSFPDGM0429 ses-preop adc",
        f"{UCSF}_nifti/{UCSF}_brain_segmentation": "sub-UCSFPDGM0429 ses-preop other",
        f"{UCSF}_nifti/{UCSF}_tumor_segmentation": "sub-UCSFPDGM0429 ses-preop mask",
        f"{UCSF}_FU003d_nifti/{UCSF}_FU003d_T1gad_bias": "sub-UCSFPDGM0429 ses-FU003d t1c",
    },
    "one exam": {"t1": "sub-001 ses-01 t1", "T1_post": "sub-001 ses-01 t1c", "Ax T2 FLAIR": "sub-001 ses-01 flair"},
    "flat": {"p1_t2_flair": "sub-001 ses-01 flair", "p1_t1ce": "sub-001 ses-01 t1c", "p2_t2": "sub-002 ses-01 t2"},
    "descriptions": {"p1_t2_tse_tra": "sub-001 ses-01 t2", "p2_Ax T1 +C": "sub-002 ses-01 t1c"},
    "masks apart": {"images/ann/t1c": "sub-001 ses-01 t1c", "masks/ann/seg": "sub-001 ses-01 mask"},
    "letters": {"case_B_t1": "sub-001 ses-01 t1", "case_C_t1": "sub-002 ses-01 t1"},
    "folders": {
        "x/2020-05-01/nifti/t1c": "sub-001 ses-02 t1c",
        "x/2019-12-31/nifti/t1c": "sub-001 ses-01 t1c",
        "y/postop/brain_t1": "sub-002 ses-postop t1",
    },
    "one id at two sites": {"north/01/t1c": "sub-001 ses-01 t1c", "south/01/t1c": "sub-002 ses-01 t1c"},
    "nearly bids": {"sub-a/anat/sub-a_T1ce": "sub-001 ses-01 t1c", "sub-b/anat/sub-b_flair": "sub-002 ses-01 flair"},
    "mixed exams": {"T2 of smith": "sub-001 ses-01 unsure", "T2 of jones": "sub-001 ses-01 unsure"},
}


@pytest.mark.parametrize("tree", TREES)
def test_trees_that_need_no_pattern(tmp_path, run_import, tree):
    labels = ["--mask-labels", "hd-glio"] if tree == "masks apart" else []
    planned(tmp_path, run_import, TREES[tree], *labels)


def test_dcm2niix_names_and_sidecars(tmp_path, run_import):
    expected = {
        "P_1_mprage_20200101101500_2": "sub-001 ses-01 t1",
        "P_1_mprage_20200101101500_9": "sub-001 ses-01 t1c",
        "P_1_mprage_20200401090000_9": "sub-001 ses-02 t1c",
        "P_2_mprage_20200101101500_9": "sub-002 ses-01 t1c",
    }
    for name in expected:
        agent = {"ContrastBolusAgent": "Dotarem"} if name.endswith("9") else {}
        sidecar = {"ProtocolName": "mprage", "AcquisitionTime": "10:15:00", "EchoTime": 0.003} | agent
        write_file(tmp_path / f"source/{name}.json", json.dumps(sidecar))
    planned(tmp_path, run_import, expected)
    run_import()
    assert json.loads((tmp_path / "bids/sub-002/ses-01/anat/sub-002_ses-01_ce-gad_T1w.json").read_text()) == {
        "EchoTime": 0.003
    }


def test_patients_in_other_converted_names_are_not_merged(tmp_path, run_import):
    expected = {"ann_4_t2_tse": "sub-001 ses-01 t2", "bob_5_t2_tse": "sub-002 ses-01 t2"}
    expected |= dict.fromkeys(["x/t2_tse_4_ann", "x/t2_tse_4_bob"], "sub-003 ses-01 unsure")
    for name in expected:
        sidecar = {"ProtocolName": "t2_tse", "SeriesNumber": 5 if "5" in name else 4}
        write_file(tmp_path / f"source/{name}.json", json.dumps(sidecar))
    planned(tmp_path, run_import, expected)


def test_a_pattern_overrules_an_earlier_guess_and_outlasts_its_option(tmp_path, run_import):
    expected = {
        "mr_a/scan 13.02.2020/t1_post": "sub-001 ses-01 t1c",
        "mr_a/scan 01.03.2020/Ax FLAIR": "sub-001 ses-02 flair",
        "mr_b/scan 01.03.2020/t2": "sub-002 ses-01 t2",
    }
    write_files(tmp_path, *expected)
    assert "--pattern" in run_import("--dry-run")
    planned(tmp_path, run_import, expected, "--pattern", "mr_{patient}/scan {date}/{sequence}.nii")
    run_import()
    assert named(tmp_path) == {f"{name}.nii.gz": row for name, row in expected.items()}
    assert [row["day"] for row in read_tsv(tmp_path / "bids/sub-001/sub-001_sessions.tsv")] == ["0", "17"]


def test_a_visits_folder_may_have_words_beside_its_date(tmp_path, run_import):
    expected = {
        "004471/2020-01-10 preop/t1c": "sub-001 ses-01 t1c",
        "004471/MRI 2020-07-01 follow up/nifti/t1c": "sub-001 ses-02 t1c",
        "004471/follow-up_20.10.2020/t1c": "sub-001 ses-03 t1c",
        "2020-01-10 smith/t1c": "sub-002 ses-01 t1c",
    }
    planned(tmp_path, run_import, expected)
    run_import()
    visits = [(row["day"], row["timepoint"]) for row in read_tsv(tmp_path / "bids/sub-001/sub-001_sessions.tsv")]
    assert visits == [("0", "preop"), ("173", "n/a"), ("284", "n/a")]


def test_ids_may_be_kept(tmp_path, run_import):
    expected = {"G_01_t1_post": "sub-G01 ses-01 t1c", "G_02_t2_flair": "sub-G02 ses-01 flair"}
    planned(tmp_path, run_import, expected, "--pattern", "{patient}_{sequence}.nii.gz", "--keep-ids")


@pytest.mark.parametrize(
    ("name", "pattern", "message"),
    [
        ("a/01-02-2020/t1", "{patient}/{date}/{sequence}", "day and month could be swapped"),
        ("a_b_c_t1", "{patient}_{session}_{sequence}", "more than one way"),
        ("a/t1", "{patient}/{date}/{sequence}", "does not fit"),
        ("a/t1", "{subject}/{sequence}", "is none of"),
    ],
)
def test_patterns_that_leave_a_doubt_are_refused(tmp_path, run_import, name, pattern, message):
    write_files(tmp_path, name)
    assert message in run_import("--pattern", pattern, code=65)


def test_a_nifti_keeps_its_voxels_and_loses_its_text(tmp_path, run_import):
    made = small_image()
    nifti = nib.Nifti1Image(made.data.astype(np.int16)[..., None], made.affine)
    nifti.header.set_slope_inter(0.5, 3)
    for field in ("descrip", "aux_file", "db_name", "intent_name"):
        nifti.header[field] = b"Simulated^Name"
    nifti.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"Simulated^Name"))
    write_file(tmp_path / "source/T1C.NII", nifti.to_bytes())
    run_import()
    path = tmp_path / "bids/sub-001/ses-01/anat/sub-001_ses-01_ce-gad_T1w.nii.gz"
    assert b"Simulated" not in gzip.decompress(path.read_bytes())
    assert np.array_equal(nib.load(path).get_fdata(), made.data * 0.5 + 3)
    assert np.array_equal(nib.load(path).affine, made.affine)


def test_nrrd_and_mha_keep_left_on_the_left(tmp_path, run_import):
    voxels = small_image().data.astype("<i2")
    nrrd = "NRRD0004\ntype: short\ndimension: 3\nsizes: 8 10 12\nendian: little\nencoding: raw\n"
    placed = "space: left-posterior-superior\nspace directions: (0,2,0) (3,0,0) (0,0,5)\nspace origin: (10,20,30)\n"
    mha = (
        "ObjectType = Image\nNDims = 3\nTransformMatrix = 0 1 0 1 0 0 0 0 1\nOffset = 10 20 30\n"
        "ElementSpacing = 2 3 5\nDimSize = 8 10 12\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    for name, header in {"t1.nrrd": nrrd + placed + "\n", "t2.mha": mha, "flair.nrrd": nrrd + "\n"}.items():
        write_file(tmp_path / "source" / name, header.encode() + voxels.tobytes("F"))
    write_file(tmp_path / "source/t1c.mha", mha.encode() + voxels.tobytes("F")[:500])
    assert "left and right are unknown" in run_import(code=1)
    assert images_in(tmp_path / "bids") == ["sub-001_ses-01_T1w", "sub-001_ses-01_T2w"]
    for path in (tmp_path / "bids").rglob("*.nii.gz"):
        assert np.array_equal(read_image(path).data, voxels)
        assert np.allclose(read_image(path).affine[:3], [[0, -3, 0, -10], [-2, 0, 0, -20], [0, 0, 5, 30]])


def meanings(path):
    return {int(row["index"]): row["name"] for row in read_tsv(path)}


def test_masks_of_two_schemes_each_get_their_table(tmp_path, run_import):
    old = [f"BraTS2021_0000{number}_{name}" for number in (1, 2) for name in ("t1ce", "seg")]
    write_files(tmp_path, *old, labels=(1, 2, 4))
    write_files(tmp_path, f"{LUMIERE}003/CT1", f"{LUMIERE}003/{HD_GLIO}")
    assert "--derivatives" in run_import()
    masks = tmp_path / "bids/derivatives/imported"
    assert meanings(masks / "dseg.tsv") == {1: "necrosis", 2: "flair", 4: "enhancing"}
    assert [meanings(path) for path in masks.rglob("sub-*_dseg.tsv")] == [{1: "flair", 2: "enhancing"}]
    assert read_tsv(tmp_path / "bids/sub-Patient001/sub-Patient001_sessions.tsv")[0]["day"] == "21"


def test_a_mask_waits_for_its_labels_and_they_are_remembered(tmp_path, run_import):
    write_files(tmp_path, "t1c", "seg")
    masks = tmp_path / "bids/derivatives/imported"
    assert "--mask-labels" in run_import(code=1)
    assert "has label 2" in run_import("--mask-labels", "1=enhancing", code=1)
    assert not images_in(masks)
    run_import("--mask-labels", "hd-glio")
    run_import("--mask-labels", "1=enhancing,2=flair")
    edit_plan(tmp_path, "", participant_id="sub-9")
    run_import()
    assert meanings(masks / "dseg.tsv") == {1: "enhancing", 2: "flair"}
    assert images_in(masks) == ["sub-9_ses-01_desc-tumor_dseg"]
