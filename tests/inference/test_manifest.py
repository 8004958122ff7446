import json
import shutil
from pathlib import Path

import pytest

from bidsapp.errors import InputError
from bidsapp.inference.manifest import bundled_folder, checked_model, find_model_folders, load_model


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(bundled_folder() / "tumor", tmp_path / "tumor")


def edit(folder, **fields):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format_version": 2}, "format_version is 2"),
        ({"task": "liver"}, "task is 'liver'"),
        ({"mirror": True}, "mirror is not a field"),
        ({"sequences": ["t1", "t1", "t2", "flair"]}, "only once"),
        ({"sequences": ["adc"]}, "may use t1, t1c"),
        ({"labels": ["background", "flair"]}, "must have the label enhancing"),
        ({"labels": ["flair", "enhancing"]}, "include background"),
        ({"spacing_mm": [0.001, 1, 1]}, "spacing_mm"),
        ({"spacing_mm": 1}, "manifest.json: spacing_mm is 1"),
        ({"axes": "RLS"}, "axes"),
        ({"window": [64, 64, 64]}, "stride"),
        ({"window": [64, 64, 64], "stride": [65, 32, 32]}, "none longer than the window"),
        ({"output": "regions"}, "thresholds"),
        ({"mirror_axes": [3]}, "mirror_axes"),
        ({"validated_after_surgery": "no"}, "validated_after_surgery is 'no'"),
        ({"layers": [{}]}, "layers.0.files is missing"),
        ({"bias_degrees": [3]}, "a degree for each sequence"),
    ],
)
def test_a_faulty_manifest_is_refused(folder, fields, message):
    edit(folder, **fields)
    with pytest.raises(InputError, match=message):
        load_model(folder)


def test_replaced_weights_are_refused(folder):
    with (folder / "model.onnx").open("ab") as stream:
        stream.write(b"\0")
    with pytest.raises(InputError, match="SHA-256"):
        load_model(folder)


def test_the_digest_follows_the_settings_and_not_the_place(folder):
    bundled = load_model(bundled_folder() / "tumor").digest
    assert load_model(folder).digest == bundled
    edit(folder, mirror_axes=[0])
    assert load_model(folder).digest != bundled


def test_the_digest_that_output_folders_store_stays_the_same():
    manifest = {"format_version": 1, "name": "own", "task": "tumor", "files": {"model.onnx": "0"}, "speck_ml": 1}
    manifest |= {"sequences": ["t1c"], "required": ["t1c"], "spacing_mm": [1, 1.0, 2.5], "output": "softmax"}
    manifest |= {"normalization": "zscore_brain", "labels": ["background", "enhancing"]}
    assert checked_model(Path(), manifest).digest[:16] == "32ee993e864ea0b3"  # from release 0.1.0


def test_bundled_models_fill_the_gaps(folder):
    assert find_model_folders([folder.parent]) == {"tumor": folder, "brain": bundled_folder() / "brain"}
