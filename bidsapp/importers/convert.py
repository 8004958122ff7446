"""Recognize a published format, and write it as a model folder."""

import configparser
from collections.abc import Sequence
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx.checker import ValidationError

from bidsapp import __version__
from bidsapp.errors import InputError
from bidsapp.importers.catalog import CATALOG, published_parts
from bidsapp.importers.choices import Choices, Converted
from bidsapp.importers.raidionics import SETTINGS, convert_raidionics
from bidsapp.inference.manifest import Model, write_model
from bidsapp.inference.model_folder import refuse_existing_model

BUNDLE = "configs/inference.json"
# What a file raises that has the right name but not the expected content.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RuntimeError)


def import_model(sources: Sequence[Path], folder: Path, choices: Choices, published: str | None = None) -> Model:
    refuse_existing_model(folder)
    try:
        files, fields = _convert(sources, choices, published)
    except InputError:
        raise
    except (*MALFORMED, configparser.Error, DecodeError, ValidationError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
        raise InputError(f"{sources[0]}: cannot be imported: {cause}") from error
    provenance = {
        "imported_by": f"gliometry {__version__}",
        "sources": [source.resolve().name for source in sources],
        "license": CATALOG[published].license if published else "unknown",
    }
    name = published or folder.resolve().name
    described = {"validated_after_surgery": choices.validated_after_surgery, "provenance": provenance}
    return write_model(folder, files, {"name": name, **fields, **described})


def _convert(sources: Sequence[Path], choices: Choices, published: str | None) -> Converted:
    if absent := [source for source in sources if not source.exists()]:
        raise InputError(f"{absent[0]}: no such file or folder")
    inners = [CATALOG[part].inner for part in published_parts(published)] if published else []
    sources = [_narrowed(source, inners) for source in sources]
    raidionics = [folder for source in sources if (folder := _holder(source, SETTINGS))]
    if len(raidionics) == len(sources):
        return convert_raidionics(raidionics, choices)
    if len(sources) > 1:
        raise InputError(f"{sources[1]}: only Raidionics folders can be imported together")

    # Torch is slow to load, and a Raidionics folder does without it.
    from bidsapp.importers.monai_bundle import BRATS_CONFIG, convert_bundle, convert_weights
    from bidsapp.importers.nnunet import CHECKPOINTS, convert_nnunet
    from bidsapp.importers.pickles import read_checkpoint
    from bidsapp.importers.synthstrip import convert_synthstrip

    source = sources[0]
    if source.is_file():
        checkpoint = read_checkpoint(source, trust=choices.trust_pickle)
        if published == "monai-brats":
            inputs, outputs = list(choices.sequences), list(choices.labels)
            return convert_weights(source, checkpoint, BRATS_CONFIG, inputs, outputs, choices)
        if "model_state_dict" in checkpoint:
            return convert_synthstrip(source, checkpoint["model_state_dict"])
    elif folder := _holder(source, BUNDLE):
        return convert_bundle(folder, choices)
    for name in CHECKPOINTS:
        if folder := _holder(source, f"*/{name}"):
            return convert_nnunet(folder, name, choices)
    raise InputError(
        f"{source}: not a Raidionics folder ({SETTINGS}), an nnU-Net results folder ({' or '.join(CHECKPOINTS)}), "
        f"a MONAI bundle ({BUNDLE}) or SynthStrip's checkpoint"
    )


def _narrowed(source: Path, inners: Sequence[str]) -> Path:
    """The catalog's folder, if `source` is a whole download that holds several models."""
    return next((found for inner in inners if inner for found in sorted(source.rglob(inner)) if found.is_dir()), source)


def _holder(source: Path, marker: str) -> Path | None:
    """The one folder, at or below `source`, that holds the marker."""
    folders = sorted({path.parents[marker.count("/")] for path in source.rglob(marker)})
    if len(folders) > 1:
        raise InputError(f"{source} holds several models; name one of: {', '.join(map(str, folders))}")
    return folders[0] if folders else None
