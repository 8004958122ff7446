"""gliometry models list|install|fetch|import"""

import argparse
import shlex
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bidsapp.cli.options import add_list, add_option
from bidsapp.errors import require_extra
from bidsapp.importers.catalog import CATALOG, published_choices, published_parts
from bidsapp.importers.choices import Choices
from bidsapp.labels import LABELS, SEQUENCES

if TYPE_CHECKING:
    from bidsapp.inference.manifest import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="the bundled models, and published ones with license and checksum")

    install = actions.add_parser("install", help="download, verify and import a published model", allow_abbrev=False)
    install.add_argument("name", choices=list(CATALOG), metavar="NAME", help="as `gliometry models list` gives it")
    install.add_argument("folder", type=Path, nargs="?", help="the model folder to write (default: its name)")

    fetch = actions.add_parser("fetch", help="download a published model's own files", allow_abbrev=False)
    fetch.add_argument("name", choices=list(CATALOG), metavar="NAME", help="as `gliometry models list` gives it")
    fetch.add_argument("folder", type=Path, help="a new folder for the download")

    for action in (install, fetch):
        add_option(action, "--url", action="append", default=[], help="a mirror; once for each download")
        in_place = "in place of the listed one; md5:HEX works too"
        add_option(action, "--checksum", action="append", default=[], metavar="sha256:HEX", help=in_place)
        add_option(action, "--unverified", action="store_true", help="accept a model that has no listed checksum")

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

    for action in (install, convert):
        _add_choices(action)


def _add_choices(parser: argparse.ArgumentParser) -> None:
    add_list(parser, "--sequences", choices=SEQUENCES, help="its input channels, in order")
    add_list(parser, "--labels", choices=[*LABELS, "brain", "background"], help="what its labels 1, 2, ... are")
    add_option(parser, "--orientation", type=_orientation, metavar="LPS", help="the voxel axes of its training images")
    add_list(parser, "--folds", metavar="FOLD", help="(default: all of nnU-Net's, the first of Raidionics')")
    add_option(parser, "--plain-trainer", action="store_true", help="its own nnU-Net trainer kept the usual layers")
    add_option(parser, "--trust-pickle", action="store_true", help="load files that can run any code")
    add_option(
        parser,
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
    {"list": _list, "install": _install, "fetch": _fetch, "import": _import}[arguments.action](arguments)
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


def _install(arguments: argparse.Namespace) -> None:
    name = arguments.name
    if CATALOG[name].needs_torch:
        require_extra("train", "torch", "monai")
    from bidsapp.importers.install import install_model, plan_downloads

    parts = published_parts(name)
    downloads = plan_downloads(parts, arguments.url, arguments.checksum, unverified=arguments.unverified)
    _describe(install_model(name, downloads, arguments.folder or Path(name), _choices(arguments)))


def _fetch(arguments: argparse.Namespace) -> None:
    from bidsapp.importers.fetch import fetch
    from bidsapp.importers.install import plan_downloads

    name = arguments.name
    (download,) = plan_downloads([name], arguments.url, arguments.checksum, unverified=arguments.unverified)
    print(f"{name}: license: {CATALOG[name].license}", flush=True)
    source = fetch(download.url, download.checksum, arguments.folder, CATALOG[name].inner)
    others = "".join(f" DOWNLOAD_OF_{other}" for other in published_parts(name)[1:])
    print(f"Next: gliometry models import {shlex.quote(str(source))}{others} MODEL_DIR --as {name}")


def _import(arguments: argparse.Namespace) -> None:
    if not arguments.name or CATALOG[arguments.name].needs_torch:
        require_extra("train", "torch", "monai")
    from bidsapp.importers.convert import import_model

    _describe(import_model(arguments.sources, arguments.folder, _choices(arguments), arguments.name))


def _choices(arguments: argparse.Namespace) -> Choices:
    given = {field.name: value for field in fields(Choices) if (value := getattr(arguments, field.name))}
    return replace(published_choices(arguments.name) if arguments.name else Choices(), **given)


def _describe(model: "Model") -> None:
    for network in model.networks:
        print(f"inputs: {' '.join(network.sequences)}; outputs: {' '.join(network.labels)}; axes: {network.axes}")
    print(f"Check its masks on a few of your scans, then use it with: --models {shlex.quote(str(model.folder))}")
