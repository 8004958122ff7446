import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from bidsapp.demo.phantom import Tumor, simulate_exam
from bidsapp.errors import InputError
from bidsapp.inference import runtime
from bidsapp.inference.int8 import measure_ranges
from bidsapp.inference.manifest import bundled_folder
from bidsapp.inference.normalize import zscore_brain
from bidsapp.measure.overlap import dice


@pytest.mark.parametrize(("task", "channels"), [("brain", 1), ("tumor", 4)])
def test_the_half_precision_graph_gives_the_same_output(task, channels):
    path = bundled_folder() / task / "model.onnx"
    inputs = np.random.default_rng(0).random((channels, 32, 64, 32), np.float32)
    half = onnxruntime.InferenceSession(runtime.half_precision(path), providers=[runtime.CPU])
    expected = runtime.Runtime("cpu", 1).run(path, inputs)
    assert half.run(None, {"input": inputs[None]})[0][0] == pytest.approx(expected, abs=0.05)


def test_a_driver_without_working_cuda_libraries_is_not_taken_for_a_gpu(monkeypatch):
    """ONNX Runtime then lists CUDA as available, and quietly opens a CPU session."""
    on_cpu = runtime.Runtime._open
    monkeypatch.setattr(runtime.ctypes, "CDLL", lambda name: None)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [runtime.CUDA, runtime.CPU])
    monkeypatch.setattr(runtime.Runtime, "_open", lambda self, path, device: on_cpu(self, path, "cpu"))
    assert runtime.Runtime("auto", 1).device == "cpu"
    with pytest.raises(InputError, match="libraries did not load"):
        runtime.Runtime("cuda", 1).device  # noqa: B018


def test_two_cudnns_are_named_as_the_cause(monkeypatch):
    installed = [SimpleNamespace(name="nvidia-cudnn-cu12")]
    monkeypatch.setattr(runtime.metadata, "distributions", lambda: installed)
    runtime.require_one_cudnn()
    installed.append(SimpleNamespace(name="nvidia-cudnn-cu13"))
    with pytest.raises(InputError, match=r"torch<2\.11"):
        runtime.require_one_cudnn()


def test_folds_share_their_working_memory(tmp_path):
    script = """
import shutil, sys
from pathlib import Path
import numpy as np
from bidsapp.inference.manifest import bundled_folder
from bidsapp.inference.int8 import measure_ranges
from bidsapp.inference.normalize import zscore_brain
from bidsapp.measure.overlap import dice
from bidsapp.demo.phantom import Tumor, simulate_exam
from bidsapp.inference.runtime import Runtime

runtime = Runtime("cpu", 1)
for fold in range(4):
    path = shutil.copy(bundled_folder() / "brain/model.onnx", Path(sys.argv[1], f"{fold}.onnx"))
    runtime.run(path, np.ones((1, 96, 96, 96), np.float32))
    print(next(line.split()[1] for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line))
"""
    printed = subprocess.run([sys.executable, "-c", script, tmp_path], check=True, capture_output=True, text=True)
    first, *_, last = map(int, printed.stdout.split())
    assert last < 1.6 * first


def test_the_integer_graph_draws_the_same_tumor():
    path = bundled_folder() / "tumor/model.onnx"
    head = simulate_exam([Tumor((25, -20, 20), 9, 15)], np.random.default_rng(0), spacing_mm=1.5)
    inputs = np.stack([zscore_brain(image.data.astype(np.float32), head.brain.data) for image in head.images.values()])
    box = tuple(slice(middle - 16, middle + 16) for middle in np.argwhere(head.labels.data).mean(axis=0).astype(int))
    inputs, session = np.ascontiguousarray(inputs[:, *box]), runtime.Runtime("cpu", 1)
    exact, rounded = (
        session.run(path, inputs),
        session.run(path, inputs, measure_ranges(path.read_bytes(), [inputs], 1)),
    )
    assert 0 < np.abs(exact - rounded).mean() < 0.2
    assert min(dice(exact.argmax(axis=0) == label, rounded.argmax(axis=0) == label) for label in (2, 3)) > 0.97
    assert (exact.argmax(axis=0) == 3).sum() > 200
