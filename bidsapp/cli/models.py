"""gliometry models list|fetch|import"""

import argparse
import shlex
from dataclasses import fields, replace
from pathlib import Path

from bidsapp.cli.options import add_list, add_option
from bidsapp.errors import InputError, require_extra
from bidsapp.importers.catalog import CATALOG
from bidsapp.importers.choices import Choices
from bidsapp.labels import LABELS, SEQUENCES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="the bundled models, and published ones with license and checksum")

    fetch = actions.add_parser("fetch", help="download a published model's own files", allow_abbrev=False)
    fetch.add_argument("name", choices=list(CATALOG))
    fetch.add_argument("folder", type=Path, help="a new folder for the download")
    add_option(fetch, "--url", help="a mirror to download from")
    add_option(fetch, "--checksum", metavar="sha256:HEX", help="in place of the listed one; md5:HEX works too")
    add_option(fetch, "--unverified", action="store_true", help="accept a model that has no listed checksum")

    convert = actions.add_parser("import", help="make a model folder of published weights", allow_abbrev=False)
    convert.add_argument(
        "sources",
        type=Path,
        nargs="+",
        metavar="SOURCE",
        help="an nnU-Net results folder, a MONAI bundle, SynthStrip's checkpoint, or one or more Raidionics folders",
    )
    convert.add_argument("folder", type=Path, help="the model folder to write")
    add_option(convert, "--as", dest="name", choices=list(CATALOG), help="take a published model's settings")
    add_list(convert, "--sequences", choices=SEQUENCES, help="its input channels, in order")
    add_list(convert, "--labels", choices=[*LABELS, "brain", "background"], help="what its labels 1, 2, ... are")
    add_option(convert, "--orientation", type=_orientation, metavar="LPS", help="the voxel axes of its training images")
    add_list(convert, "--folds", metavar="FOLD", help="(default: all of nnU-Net's, the first of Raidionics')")
    add_option(convert, "--plain-trainer", action="store_true", help="its own nnU-Net trainer kept the usual layers")
    add_option(convert, "--trust-pickle", action="store_true", help="load files that can run any code")
    add_option(
        convert,
        "--validated-after-surgery",
        action="store_true",
        help="your word that it was validated on real post-operative scans",
    )


def _orientation(text: str) -> str:
    from bidsapp.inference.manifest import checked_axes

    try:
        return checked_axes(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} {error}") from None


def run(arguments: argparse.Namespace) -> int:
    {"list": _list, "fetch": _fetch, "import": _import}[arguments.action](arguments)
    return 0


def _list(arguments: argparse.Namespace) -> None:
    from bidsapp.inference.manifest import find_model_folders, load_model

    print("Bundled:")
    for model in map(load_model, find_model_folders([]).values()):
        caution = "" if model.validated_after_surgery else "; not validated on real post-operative scans"
        print(f"\n{model.name}\n  {', '.join(model.drawn)}{caution}\n  model card: {model.folder / 'README.md'}")
        print("".join(f"  checksum: sha256:{digest}\n" for digest in model.files.values()), end="")
    print("\nPublished (neither the addresses nor the importers were tried with the real files):")
    for name, entry in CATALOG.items():
        print(f"\n{name}\n  {entry.summary}\n  license: {entry.license}")
        print(f"  checksum: {entry.checksum or 'unknown'}\n  {entry.url}")


def _fetch(arguments: argparse.Namespace) -> None:
    from bidsapp.importers.fetch import fetch

    entry = CATALOG[arguments.name]
    checksum = arguments.checksum or entry.checksum
    if not (checksum or arguments.unverified):
        raise InputError(f"{arguments.name}: its checksum is unknown; give one with --checksum, or pass --unverified")
    print(f"{arguments.name}: license: {entry.license}", flush=True)
    source = fetch(arguments.url or entry.url, checksum, arguments.folder, entry.inner)
    print(f"Next: gliometry models import {shlex.quote(str(source))} MODEL_DIR --as {arguments.name}")


def _import(arguments: argparse.Namespace) -> None:
    require_extra("train", "torch", "monai")
    from bidsapp.importers.convert import import_model

    given = {field.name: value for field in fields(Choices) if (value := getattr(arguments, field.name))}
    choices = replace(CATALOG[arguments.name].choices if arguments.name else Choices(), **given)
    model = import_model(arguments.sources, arguments.folder, choices, arguments.name)
    for network in model.networks:
        print(f"inputs: {' '.join(network.sequences)}; outputs: {' '.join(network.labels)}; axes: {network.axes}")
    print(f"Check its masks on a few of your scans, then use it with: --models {arguments.folder}")
