"""gliometry train BIDS_DIR MODEL_DIR --labels DIR"""

import argparse
from pathlib import Path

from bidsapp.cli.options import add_columns, add_list, add_mask_labels, add_nprocs, add_option, positive
from bidsapp.errors import InputError, require_extra
from bidsapp.training.recipe import FILTERS, RATE_FINE_TUNING, RATE_FROM_SCRATCH, SPACING_MM, STEPS, Machine, Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bids_dir", type=Path, help="the BIDS data set; it is never written to")
    parser.add_argument("model_dir", type=Path, help="the model folder to write; the same command resumes a killed run")
    add_list(parser, "--labels", type=Path, metavar="DIR", required=True, help="derivatives with the masks to learn")
    add_mask_labels(parser)
    add_columns(parser)
    add_list(parser, "--participant-label", metavar="LABEL", help="subjects (default: all)")
    add_option(parser, "--bids-filter-file", type=Path, metavar="JSON", help="as at the participant level")
    add_option(parser, "--task", choices=list(FILTERS), default="tumor", help="what to segment (default: tumor)")
    add_option(parser, "--from", dest="start", metavar="DIR", help="a model folder to fine-tune, or `bundled`")

    group = parser.add_argument_group("length")
    add_option(
        group, "--steps", type=positive, metavar="N", help=f"for each fold (default: {STEPS}, without --minutes)"
    )
    add_option(group, "--minutes", type=_above_zero, metavar="N", help="of fitting, shared among the folds")

    group = parser.add_argument_group("method")
    add_option(group, "--folds", type=positive, default=1, metavar="K", help="cross-validate by patient, and ensemble")
    add_option(
        group,
        "--cross-pseudo",
        type=_share,
        nargs="?",
        const=1.0,
        metavar="WEIGHT",
        help="train pairs of networks that teach each other on the exams without a mask (default weight: 1)",
    )
    add_option(
        group,
        "--teacher",
        metavar="DIR",
        help="learn, in the masks' place, what this tumor model (or `bundled`) finds with all sequences in thin slices",
    )
    add_option(
        group,
        "--surgery-share",
        type=_share,
        default=Recipe.surgery_share,
        metavar="SHARE",
        help=f"of the pre-operative patches that get simulated surgery (default: {Recipe.surgery_share})",
    )
    add_option(group, "--patch-voxels", type=positive, default=Recipe.patch_voxels, metavar="N", help="(default: 128)")
    add_option(group, "--batch-size", type=positive, default=Recipe.batch_size, metavar="N", help="(default: 4)")
    rates = f"(default: {RATE_FROM_SCRATCH}; {RATE_FINE_TUNING} with --from)"
    add_option(group, "--learning-rate", type=_above_zero, metavar="RATE", help=rates)
    add_option(group, "--seed", type=positive, default=1, metavar="N", help="for folds, weights and patches")

    group = parser.add_argument_group("a new network (not with --from)")
    add_option(group, "--cascade", action="store_true", help="a FLAIR network, whose map feeds an enhancing network")
    add_option(group, "--spacing-mm", type=_above_zero, metavar="MM", help="(default: 1 for tumor, 2 for brain)")
    add_list(group, "--filters", type=positive, metavar="N", help="the width of each level (default: as bundled)")

    group = parser.add_argument_group("resources")
    add_option(group, "--device", choices=["auto", "cpu", "cuda"], default="auto", help="cuda fails if it does not run")
    add_option(group, "--bfloat16", action="store_true", help="mixed precision, for hardware that has it")
    add_option(group, "--half-size", action="store_true", help="store kernels in 16 bits, as the bundled models do")
    add_option(group, "--int8", action="store_true", help="let a CPU run the model in 8 bits, as the bundled ones")
    add_option(
        group,
        "--checkpoint-seconds",
        type=_above_zero,
        default=Machine.checkpoint_seconds,
        metavar="N",
        help="the most work that a kill can cost (default: 60)",
    )
    add_nprocs(group)


def _above_zero(text: str) -> float:
    if not 0 < (value := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0")
    return value


def _share(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 1")
    return value


def recipe_from(arguments: argparse.Namespace) -> Recipe:
    if arguments.start and (arguments.cascade or arguments.spacing_mm or arguments.filters):
        raise InputError("--from keeps its model's network, so --cascade, --spacing-mm and --filters do not apply")
    if arguments.cascade and arguments.task != "tumor":
        raise InputError("--cascade is for tumor models")
    if 0 < len(arguments.filters) < 3:
        raise InputError("--filters needs at least three levels")
    if not 0.2 <= (spacing_mm := arguments.spacing_mm or SPACING_MM[arguments.task]) <= 10:
        raise InputError("--spacing-mm must be from 0.2 to 10")
    return Recipe(
        task=arguments.task,
        steps=arguments.steps or (None if arguments.minutes else STEPS),
        minutes=arguments.minutes,
        folds=arguments.folds,
        seed=arguments.seed,
        spacing_mm=spacing_mm,
        filters=tuple(arguments.filters) or FILTERS[arguments.task],
        cascade=arguments.cascade,
        patch_voxels=arguments.patch_voxels,
        batch_size=arguments.batch_size,
        learning_rate=arguments.learning_rate or (RATE_FINE_TUNING if arguments.start else RATE_FROM_SCRATCH),
        surgery_share=arguments.surgery_share,
        cross_pseudo_weight=arguments.cross_pseudo,
        bfloat16=arguments.bfloat16,
        half_size=arguments.half_size,
        int8=arguments.int8,
    )


def _model_folder(name: str | None, task: str) -> Path | None:
    from bidsapp.inference.manifest import bundled_folder

    if name == "bundled":
        return bundled_folder() / task
    return Path(name) if name else None


def run(arguments: argparse.Namespace) -> int:
    require_extra("train", "torch", "monai")
    recipe = recipe_from(arguments)
    from bidsapp.dataset.exams import read_filters
    from bidsapp.dataset.names import find_subjects
    from bidsapp.training.prepare import Source
    from bidsapp.workflows.train import run_training

    source = Source(
        arguments.bids_dir,
        find_subjects(arguments.bids_dir, arguments.participant_label),
        arguments.labels,
        read_filters(arguments.bids_filter_file),
        unlabelled=bool(recipe.cross_pseudo_weight),
        mask_labels=arguments.mask_labels,
        column=arguments.column,
    )
    start, teacher = (_model_folder(name, recipe.task) for name in (arguments.start, arguments.teacher))
    machine = Machine(arguments.device, arguments.nprocs, arguments.checkpoint_seconds)
    if scores := run_training(source, arguments.model_dir, recipe, machine, start, teacher):
        print(scores)
    print(f"Use it with: --models {arguments.model_dir}")
    return 0
