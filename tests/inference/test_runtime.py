import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from bidsapp.errors import InputError
from bidsapp.inference import runtime
from bidsapp.inference.manifest import bundled_folder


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
