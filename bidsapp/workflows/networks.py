"""The models of a run and the runtime for them, each loaded when it is first needed."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bidsapp.derivatives.layout import MASKS
from bidsapp.inference.manifest import Model, find_model_folders, load_model
from bidsapp.inference.model_folder import MANIFEST

if TYPE_CHECKING:
    from bidsapp.inference.runtime import Runtime


class Networks:
    def __init__(self, model_roots: Sequence[Path] = (), device: str = "auto", nprocs: int = 1) -> None:
        self.folders = find_model_folders(model_roots)  # by task
        self._device, self._nprocs = device, nprocs

    @property
    def manifests(self) -> dict[str, Path]:
        return {task: folder / MANIFEST for task, folder in self.folders.items()}

    @cached_property
    def models(self) -> dict[str, Model]:
        return {task: load_model(self.folders[task]) for task in MASKS}

    @cached_property
    def digests(self) -> dict[str, str]:
        return {task: model.digest for task, model in self.models.items()}

    @cached_property
    def runtime(self) -> "Runtime":
        from bidsapp.inference.runtime import Runtime

        return Runtime(self._device, self._nprocs)
