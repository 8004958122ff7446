"""gliometry train BIDS_DIR MODEL_DIR --labels DIR"""

import argparse
import logging
import shutil
from pathlib import Path

from bidsapp.cli.options import add_list, add_nprocs, add_option, positive
from bidsapp.errors import InputError, require_extra
from bidsapp.training.recipe import FILTERS, RATE_FINE_TUNING, RATE_FROM_SCRATCH, SPACING_MM, STEPS, Machine, Recipe

WORK = "training-work"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bids_dir", type=Path, help="the BIDS data set; it is never written to")
    parser.add_argument("model_dir", type=Path, help="the model folder to write; the same command resumes a killed run")
    add_list(parser, "--labels", type=Path, metavar="DIR", required=True, help="derivatives with the masks to learn")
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
    )


def run(arguments: argparse.Namespace) -> int:
    require_extra("train", "torch", "monai")
    recipe = recipe_from(arguments)
    import torch
    from filelock import FileLock, Timeout

    from bidsapp.dataset.exams import find_subjects, read_filters
    from bidsapp.derivatives.layout import check_output_folder
    from bidsapp.derivatives.reference import summarize, summary_text
    from bidsapp.inference.manifest import MANIFEST, bundled_folder, load_model
    from bidsapp.training.prepare import Source, prepare_cases
    from bidsapp.training.train import continuing, train_model, untrained_model

    if arguments.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: this torch finds no CUDA device")
    device = "cuda" if arguments.device != "cpu" and torch.cuda.is_available() else "cpu"
    machine = Machine(device, arguments.nprocs, arguments.checkpoint_seconds)
    start = None
    if arguments.start:
        start = load_model(bundled_folder() / recipe.task if arguments.start == "bundled" else Path(arguments.start))
        recipe = continuing(recipe, start)
    source = Source(
        arguments.bids_dir,
        find_subjects(arguments.bids_dir, arguments.participant_label),
        arguments.labels,
        read_filters(arguments.bids_filter_file),
        unlabelled=bool(recipe.cross_pseudo_weight),
    )
    folder, work, untrained = arguments.model_dir, arguments.model_dir / WORK, untrained_model(recipe)
    check_output_folder(arguments.bids_dir, folder)
    if (folder / MANIFEST).exists() and not work.exists():
        raise InputError(f"{folder} already holds a model; choose a new folder")

    try:
        with FileLock(work / "lock", timeout=0):
            cases = prepare_cases(source, untrained, load_model(bundled_folder() / "brain"), work, machine.nprocs)
            cases = [case for case in cases if case.labelled or source.unlabelled]
            if not any(case.labelled for case in cases):
                raise InputError(f"{arguments.labels[0]}: no {recipe.task} mask to learn from, for any chosen exam")
            logging.getLogger(__name__).info("training on %d exams, device %s", len(cases), device)
            _, scores = train_model(cases, recipe, machine, folder, work, start)
    except Timeout:
        raise InputError(f"{folder}: another job is training this model") from None
    # It holds copies of the scans, which must not travel with the model.
    shutil.rmtree(work)
    if scores:
        print(summary_text(summarize(scores)))
    print(f"Use it with: --models {folder}")
    return 0
