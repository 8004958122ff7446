"""ONNX Runtime sessions on the CPU or a CUDA device."""

import ctypes
import logging
import threading
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bidsapp.errors import InputError
from bidsapp.inference.int8 import int8_graph
from bidsapp.inference.manifest import bundled_folder

logger = logging.getLogger(__name__)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

Ranges = Mapping[str, Sequence[float]]  # a tensor's name -> its lowest and highest value


class Runtime:
    """Runs one network at a time for any number of threads, which bounds the memory."""

    def __init__(self, device: str, threads: int) -> None:
        self._requested = device
        self.threads = threads
        self._sessions: dict[tuple[Path, bool], onnxruntime.InferenceSession] = {}
        self._lock, self._opening = threading.Lock(), threading.Lock()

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
            level = logging.WARNING if isinstance(error, InputError) else logging.INFO
            logger.log(level, "CUDA does not run here: %s", error)
            return "cpu"
        return "cuda"

    def run(self, path: Path, inputs: np.ndarray, int8_ranges: Ranges | None = None) -> np.ndarray:
        """(channels, x, y, z) in, (channels, x, y, z) out. With ranges, a CPU computes in 8-bit integers."""
        with self._lock:
            try:
                return _forward(self.session(path, int8_ranges), inputs)
            except Exception as error:
                raise InputError(f"{path}: cannot run on an input of shape {inputs.shape}: {error}") from error

    def session(self, path: Path, int8_ranges: Ranges | None = None) -> onnxruntime.InferenceSession:
        """Opened once, which takes a quarter of a second on one core."""
        key = path, bool(int8_ranges)
        with self._opening:
            if key not in self._sessions:
                self._sessions[key] = self._open(path, self.device, int8_ranges)
            return self._sessions[key]

    def _try_cuda(self) -> None:
        if CUDA not in onnxruntime.get_available_providers():
            raise RuntimeError("this build of ONNX Runtime has no CUDA provider")
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise RuntimeError("no NVIDIA driver was found") from None
        require_one_cudnn()
        onnxruntime.preload_dlls()
        session = self._open(bundled_folder() / "brain" / "model.onnx", "cuda")
        if session.get_providers()[0] != CUDA:
            raise RuntimeError("the CUDA 12 and cuDNN 9 libraries did not load; the `cuda` extra installs them")
        _forward(session, np.zeros((1, 32, 32, 32), np.float32))

    def _open(self, path: Path, device: str, int8_ranges: Ranges | None = None) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 3
        # Every head has its own shape, so a memory plan for one only adds to the peak.
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        _share_memory_pool()
        options.add_session_config_entry("session.use_env_allocators", "1")
        providers: list[Any] = [CPU]
        model: str | bytes = str(path)
        if device == "cuda":
            # A search for the fastest convolution would run again for each head's shape.
            providers.insert(0, (CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}))
            model = half_precision(path)
        elif int8_ranges:
            model = int8_graph(path, int8_ranges)
        return onnxruntime.InferenceSession(model, options, providers=providers, enable_fallback=0)


def require_one_cudnn() -> None:
    """The cuDNN wheels for CUDA 12 and 13 write the same files, so with both installed, either may be broken."""
    installed = {distribution.name for distribution in metadata.distributions()}
    if {"nvidia-cudnn-cu12", "nvidia-cudnn-cu13"} <= installed:
        raise InputError(
            "two cuDNNs are installed over the same files: that of the `cuda` extra, and that of torch 2.11 or later. "
            "In a new environment, run pip install '.[cuda,train]' 'torch<2.11', which brings only one"
        )


@cache
def _share_memory_pool() -> None:
    """By default each session keeps the most that it ever needed, so five folds would hold five times as much."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))


def half_precision(path: Path) -> bytes:
    """The same network computing in float16, with float32 input and output."""
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(onnx.load(path), keep_io_types=True).SerializeToString()


def _forward(session: onnxruntime.InferenceSession, inputs: np.ndarray) -> np.ndarray:
    return session.run(None, {session.get_inputs()[0].name: inputs[None]})[0][0]
