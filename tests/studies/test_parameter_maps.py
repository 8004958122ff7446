"""Perfusion and kurtosis maps against known answers, and the names of maps."""

import numpy as np
import pytest

from benchmarks.hotspot_figures import dipy_crop, known_tensors, osipi_errors
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.studies.hotspots import kurtosis, perfusion
from bidsapp.studies.maps import find_parameter_maps, read_bvalues, read_timing

TR, TE = 1.5, 0.03
SECONDS = TR * np.arange(60)


def artery(delay_s=0):
    after = (SECONDS - 21 - delay_s).clip(min=0)
    return 9 * after**3 * np.exp(-after / 1.5)


def tissue(cbv, mtt_s, delay_s=0):
    residue = np.exp(-SECONDS / mtt_s)
    return np.convolve(artery(delay_s), cbv / 100 * residue / residue.sum())[: len(SECONDS)]


def simulated_signal(rng, count=3000):
    """Brain with a CBV of 4; then 20 arteries, 60 larger and later veins, 5 saturated voxels and 2 of tumor."""
    curves = np.tile(tissue(4, 4), (count, 1))
    curves[:20], curves[20:80], curves[80:85] = artery(), tissue(160, 2, 4.5), 4 * artery()
    curves[-2:] = tissue(10, 4)
    curves[-1] -= 0.03 * TR * (np.cumsum(tissue(4, 4)) - tissue(4, 4) / 2)
    signal = 1000 * np.exp(-TE * curves)
    signal[:, :2] *= [1.3, 1.1]  # not yet in the steady state
    return np.abs(signal + rng.normal(0, 0.3, signal.shape)), np.arange(count) < count - 2


def test_osipi_curves_within_15_percent_at_the_median(data):
    errors = osipi_errors(data)
    assert len(errors) == 14
    assert (np.median(np.abs(errors[:, 2:]), axis=0) < 15).all(), errors


def test_the_arterial_input_is_found_and_leakage_is_corrected():
    maps = perfusion.perfusion_maps(*simulated_signal(np.random.default_rng(0)), TR, TE)
    # Veins in the input would give 2.5, and a wrong baseline far more.
    assert np.median(maps["cbv"]) == pytest.approx(4, rel=0.1)
    assert np.median(maps["cbvraw"]) == pytest.approx(4, rel=0.03)
    assert np.median(maps["mtt"]) == pytest.approx(TR / (1 - np.exp(-TR / 4)), rel=0.3)
    assert maps["cbvraw"][-1] < 0.6 * 10
    assert maps["cbv"][-1] == pytest.approx(maps["cbv"][-2], rel=0.05)
    assert maps["k2"][-1] > maps["k2"][-2]
    assert maps["ttp"][20] - maps["ttp"][0] >= 4.5


def test_leakage_terms_of_an_exact_curve():
    reference = tissue(4, 4)
    leaky = 2.5 * reference - 0.03 * TR * (np.cumsum(reference) - reference / 2)
    corrected, k1, k2, r2 = perfusion.correct_leakage(leaky[None], reference, TR)
    np.testing.assert_allclose([k1[0], k2[0], r2[0]], [2.5, 0.03, 1])
    np.testing.assert_allclose(corrected[0], 2.5 * reference, atol=1e-9)


def test_flow_does_not_depend_on_a_delay():
    flows = perfusion.blood_flow(np.array([tissue(4, 4, delay) for delay in (-3, 0, 6)]), artery(), TR)
    np.testing.assert_allclose(flows, flows[1], rtol=0.01)


@pytest.mark.parametrize(
    ("frames", "cause"), [(slice(0, 13), "no bolus"), (slice(12, 60), "steady frames"), (slice(0, 24), "ends within")]
)
def test_an_unusable_perfusion_series_is_refused(frames, cause):
    signal, normal = simulated_signal(np.random.default_rng(0))
    with pytest.raises(InputError, match=cause):
        perfusion.perfusion_maps(signal[:, frames], normal, TR, TE)


def test_kurtosis_maps_recover_known_tensors_and_are_plausible_in_real_brain(data):
    pytest.importorskip("dipy")
    signal, bvalues, directions = dipy_crop(data)
    simulated, truth = known_tensors(bvalues, directions, 10)
    for name, found in kurtosis.kurtosis_maps(simulated, bvalues, directions * [-1, 1, 1]).items():
        np.testing.assert_allclose(found, truth[name], rtol=0.005, err_msg=name)
    real = {name: np.median(found) for name, found in kurtosis.kurtosis_maps(signal, bvalues, directions).items()}
    assert 0.6e-3 < real["rd"] < real["md"] < real["ad"] < 1.4e-3
    assert 0.5 < real["ak"] < real["mk"] < real["rk"] < 1.3


def test_too_few_directions_or_shells_are_refused():
    pytest.importorskip("dipy")
    assert not kurtosis.has_shells(np.array([0, 995, 1000, 1005]))
    six = np.random.default_rng(0).normal(size=(6, 3))
    directions = np.tile(six / np.linalg.norm(six, axis=1, keepdims=True), (5, 1))
    with pytest.raises(InputError, match="15 distinct directions"):
        kurtosis.kurtosis_maps(np.ones((2, 30)), np.repeat([0.0, 1000, 1000, 2000, 2000], 6), directions)


def test_maps_are_named_from_their_files(tmp_path):
    files, stem = ExamFiles(tmp_path / "out", "sub-1", "ses-a"), tmp_path / "sub-1/ses-a/perf/sub-1_ses-a"
    endings = ["CBV", "desc-raw_CBV", "space-T1c_model-dki_param-mk_dwimap", "space-MNI305_CBF", "desc-brain_mask"]
    for ending in endings:
        write_file(stem.with_name(f"{stem.name}_{ending}.nii.gz"), b"")
    found = find_parameter_maps([tmp_path], files)
    assert {name: file.aligned for name, file in found.items()} == {"cbv": False, "cbv-raw": False, "mk": True}
    write_file(stem.with_name(f"{stem.name}_run-2_cbv.nii.gz"), b"")
    with pytest.raises(InputError, match="name cbv is taken"):
        find_parameter_maps([tmp_path], files)
    with pytest.raises(InputError, match="no sub-"):
        find_parameter_maps([tmp_path / "mistyped"], files)


def test_bad_sidecars_are_named(tmp_path):
    (tmp_path / "sub-1/perf").mkdir(parents=True)
    (tmp_path / "sub-1/dwi").mkdir()
    write_file(tmp_path / "dsc.json", '{"RepetitionTime": 1.5, "EchoTime": 30}')
    with pytest.raises(InputError, match="EchoTime in seconds"):
        read_timing(tmp_path, tmp_path / "sub-1/perf/sub-1_dsc.nii.gz")
    write_file(tmp_path / "dwi.bval", "")
    with pytest.raises(InputError, match=r"dwi\.bval"):
        read_bvalues(tmp_path, tmp_path / "sub-1/dwi/sub-1_dwi.nii.gz")
