"""ONNX Runtime sessions on the CPU or a CUDA device."""

import ctypes
import logging
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bidsapp.errors import InputError
from bidsapp.inference.manifest import bundled_folder

logger = logging.getLogger(__name__)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Runtime:
    """Runs one network at a time for any number of threads, which bounds the memory."""

    def __init__(self, device: str, threads: int) -> None:
        self._requested = device
        self._threads = threads
        self._sessions: dict[Path, onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()

    @cached_property
    def device(self) -> str:
        """`cuda` only if a convolution really ran there; ONNX Runtime alone falls back to the CPU in silence."""
        if self._requested == "cpu":
            return "cpu"
        try:
            self._try_cuda()
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            if self._requested == "cuda":
                raise InputError(f"--device cuda: CUDA does not run here: {error}") from error
            logger.info("CUDA does not run here: %s", error)
            return "cpu"
        return "cuda"

    def run(self, path: Path, inputs: np.ndarray) -> np.ndarray:
        """(channels, x, y, z) in, (channels, x, y, z) out."""
        with self._lock:
            try:
                if path not in self._sessions:
                    self._sessions[path] = self._open(path, self.device)
                return _forward(self._sessions[path], inputs)
            except Exception as error:
                raise InputError(f"{path}: cannot run on an input of shape {inputs.shape}: {error}") from error

    def _try_cuda(self) -> None:
        if CUDA not in onnxruntime.get_available_providers():
            raise RuntimeError("this build of ONNX Runtime has no CUDA provider")
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise RuntimeError("no NVIDIA driver was found") from None
        onnxruntime.preload_dlls()
        session = self._open(bundled_folder() / "brain" / "model.onnx", "cuda")
        if session.get_providers()[0] != CUDA:
            raise RuntimeError("the CUDA 12 and cuDNN 9 libraries did not load; the `cuda` extra installs them")
        _forward(session, np.zeros((1, 32, 32, 32), np.float32))

    def _open(self, path: Path, device: str) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 3
        # Every head has its own shape, so a memory plan for one only adds to the peak.
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # For the same reason, a search for the fastest convolution would run again for each exam.
        providers: list[Any] = [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})] if device == "cuda" else []
        model = half_precision(path) if device == "cuda" else str(path)
        return onnxruntime.InferenceSession(model, options, providers=[*providers, CPU], enable_fallback=0)


def half_precision(path: Path) -> bytes:
    """The same network computing in float16, with float32 input and output."""
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(onnx.load(path), keep_io_types=True).SerializeToString()


def _forward(session: onnxruntime.InferenceSession, inputs: np.ndarray) -> np.ndarray:
    return session.run(None, {session.get_inputs()[0].name: inputs[None]})[0][0]
