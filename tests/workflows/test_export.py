"""DICOM in, and the mask back out as DICOM."""

import shutil
import zipfile

import numpy as np
import pydicom
import pytest
from helpers import gliometry, read_tsv, write_text_table
from plans import named
from pydicom.sr.codedict import codes
from scipy.spatial.transform import Rotation
from simulated_dicom import PROTOCOLS, read_segmentation, study_tags, write_series

from bidsapp.cli.main import main
from bidsapp.demo.phantom import Tumor, simulate_exam
from bidsapp.derivatives.dicom_seg import Segment, Segmentation, find_source_series, write_segmentation
from bidsapp.files import write_file
from bidsapp.imaging.image import points_mm
from bidsapp.imaging.nifti import encode_image, read_image
from bidsapp.imaging.resample import resample
from bidsapp.ingest.convert import convert
from bidsapp.ingest.records import Kind
from bidsapp.ingest.search import find_series

MASK = "sub-001/ses-01/anat/sub-001_ses-01_desc-tumor_dseg.nii.gz"
TAGS = study_tags("4471102", "20210301")


def export(folder, series, target, *options):
    places = [folder / "bids", folder / "out", series, target]
    return main(["export", *map(str, places), "--participant-label", "001", *options])


def segmented(folder):
    sheet = write_text_table(folder / "sheet.tsv", "patient timepoint", "4471102 preop")
    assert main(["import", str(folder / "source"), str(folder / "bids"), "--clinical", str(sheet)]) == 0
    gliometry(folder / "bids", folder / "out", "participant")
    return read_image(folder / "out" / MASK)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """A simulated tumor on the left, in tilted sagittal slices with oblong pixels."""
    folder = tmp_path_factory.mktemp("export")
    head = simulate_exam([Tumor((-30, 5, 20), 14, 22)], np.random.default_rng(0), spacing_mm=2).images["t1c"]
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_euler("xyz", [8, -5, 6], degrees=True).as_matrix()
    head = resample(head, head.grid.respaced((2.5, 1.6, 2))).moved(tilt)
    head = head.with_data(head.data * (1000 / head.data.max()))
    write_series(folder / "source", head, TAGS | PROTOCOLS["t1c"], axis=0, suffix="")
    return folder, head, segmented(folder)


def test_the_segmentation_has_the_masks_voxels_on_the_left_and_standard_codes(simulated, tmp_path):
    folder, head, mask = simulated
    shutil.copytree(folder / "source", tmp_path / "study")
    write_series(tmp_path / "study", head.with_data(head.data[::-1]), TAGS | PROTOCOLS["t1"], axis=0)
    assert export(folder, tmp_path / "study", tmp_path / "seg") == 0
    (path,) = (tmp_path / "seg").iterdir()
    found = read_segmentation(path, mask.grid)
    assert np.array_equal(found, mask.data)
    assert points_mm(mask.with_data(found == 3))[:, 0].mean() < -20
    seg, source = pydicom.dcmread(path), pydicom.dcmread(next((folder / "source").iterdir()))
    assert [one.SegmentedPropertyTypeCodeSequence[0].CodeValue for one in seg.SegmentSequence[:3]] == [
        "6574001",
        "79654002",
        "C113842",
    ]
    assert (seg.PatientID, seg.FrameOfReferenceUID) == (source.PatientID, source.FrameOfReferenceUID)
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == source.SeriesInstanceUID


def test_an_edited_mask_is_exported_as_edited(simulated, tmp_path):
    folder, _, mask = simulated
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    edited = mask.with_data(np.where(mask.data == 3, 4, mask.data).astype(np.uint8))
    write_file(tmp_path / "out" / MASK, encode_image(edited))
    assert export(tmp_path, tmp_path / "source", tmp_path / "seg") == 65
    gliometry(tmp_path / "bids", tmp_path / "out", "participant")
    assert export(tmp_path, tmp_path / "source", tmp_path / "seg") == 0
    (path,) = (tmp_path / "seg").iterdir()
    assert np.array_equal(read_segmentation(path, mask.grid), edited.data)
    assert pydicom.dcmread(path).SegmentSequence[0].SegmentAlgorithmType == "SEMIAUTOMATIC"


def test_another_series_another_session_and_a_shared_folder_are_refused(simulated, tmp_path, capsys):
    folder, head, _ = simulated
    write_series(tmp_path / "shifted", head.with_data(np.roll(head.data, 2, 0)), TAGS | PROTOCOLS["t1c"], axis=0)
    for arguments, message in (
        ((tmp_path / "shifted", tmp_path / "seg"), "not the whole series"),
        ((folder / "bids", tmp_path / "seg"), "no MR series"),
        ((folder / "source", tmp_path / "seg", "--session-label", "02"), "one of ses-01"),
        ((folder / "source", folder / "out/seg"), "identity"),
    ):
        assert export(folder, *arguments) == 65
        assert message in capsys.readouterr().err
    assert not (tmp_path / "seg").exists()


def test_scores_are_not_typed_as_probabilities(simulated, tmp_path):
    folder, head, mask = simulated
    scores = mask.with_data(mask.data / np.float32(4))
    source = find_source_series(folder / "source", head, head.with_data(head.data > 100))
    segments = [Segment("Score", codes.SCT.Neoplasm, "#ff0000")]
    write_segmentation(tmp_path / "a.dcm", source, Segmentation("Score", 1, scores, segments, "test", scores=True))
    assert pydicom.dcmread(tmp_path / "a.dcm").SegmentationFractionalType != "PROBABILITY"
    assert np.abs(read_segmentation(tmp_path / "a.dcm", mask.grid) / 255 - scores.data).max() <= 1 / 255


@pytest.mark.parametrize("name", ["401_T1W_FFE_Sno_CS2", "501_T1W_FFE_Sno_CS4"])
def test_on_real_multiframe_and_classic_series(data, tmp_path, name):
    with zipfile.ZipFile(data / "dicom/philips_phantom.zip") as archive:
        archive.extractall(tmp_path)
    (series,) = find_series(tmp_path / "Philips" / name, None, 1)
    head = convert(series, Kind.T1C).image
    bright = head.with_data(head.data > head.data.mean())
    source = find_source_series(tmp_path / "Philips", head, bright)
    segments = [Segment("Bright", codes.SCT.Neoplasm, "#ff0000")]
    write_segmentation(tmp_path / "a.dcm", source, Segmentation("Bright", 1, bright, segments, "test"))
    assert np.array_equal(read_segmentation(tmp_path / "a.dcm", head.grid), bright.data)


def test_a_real_exam_as_shuffled_dicom_without_descriptions_gives_the_direct_volumes(data, preop_run, tmp_path):
    """Nothing but the image tells the two T1 series apart, and only the image tells FLAIR from T2."""
    endings = {"t1c": "ce-gad_T1w", "t1": "T1w", "t2": "T2w", "flair": "FLAIR"}
    for axis, (name, ending) in enumerate(endings.items()):
        image = read_image(data / f"bids/preop/sub-02/ses-preop/anat/sub-02_ses-preop_{ending}.nii.gz")
        tags = TAGS | PROTOCOLS[name] | {"SeriesDescription": "", "InversionTime": None, "SeriesNumber": 5 + axis}
        write_series(tmp_path / "source", image.with_data(image.data * (4000 / image.data.max())), tags, axis=axis % 3)
    mask = segmented(tmp_path)
    assert [row.split()[-1] for row in named(tmp_path).values()] == list(endings)
    (direct,), (imported,) = (
        read_tsv(next(folder.glob("*_desc-burden_measures.tsv")))
        for folder in (preop_run / "sub-02", tmp_path / "out/sub-001")
    )
    for column in ("enhancing_ml", "necrosis_ml", "flair_ml", "brain_ml"):
        assert float(imported[column]) == pytest.approx(float(direct[column]), rel=0.02)
    assert export(tmp_path, tmp_path / "source", tmp_path / "seg") == 0
    assert np.array_equal(read_segmentation(next((tmp_path / "seg").iterdir()), mask.grid), mask.data)
