"""Train a recurrence model on a finished run, or score one on other patients."""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sklearn.model_selection import GroupKFold

from bidsapp.derivatives.columns import PARTICIPANT
from bidsapp.errors import InputError, shareable
from bidsapp.files import sha256
from bidsapp.imaging.image import cropped, volume_ml
from bidsapp.imaging.workers import Workers
from bidsapp.inference.model_folder import refuse_existing_model
from bidsapp.labels import ENHANCING, SEQUENCES
from bidsapp.progress import track
from bidsapp.studies.models import write_results, write_study_model
from bidsapp.studies.recurrence.features import feature_names, voxel_features
from bidsapp.studies.recurrence.figures import write_importance_figure, write_roc_figures
from bidsapp.studies.recurrence.model import (
    TASK,
    RecurrenceModel,
    available_sequences,
    fit_model,
    read_exam,
    read_model,
)
from bidsapp.studies.recurrence.pairs import Pair, find_pairs
from bidsapp.studies.recurrence.prior import DistancePrior, auc_gains, fit_prior, matched_sample, supported_weight
from bidsapp.studies.recurrence.region import Region, Scans, Unsuitable
from bidsapp.studies.recurrence.scores import METRICS, score_patient, summarize
from bidsapp.studies.recurrence.truth import regrowth
from bidsapp.tables.read import column_name

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

MIN_CLASS_VOXELS = 20
NO_FOLD = 0
WHAT = {
    "level": "voxel, or sector: one of 26 directions from the cavity.",
    "predictor": "model; distance from the cavity alone; or uncorrected, the classifier without distance.",
}
EVALUATION = {
    **PARTICIPANT,
    "postop_session": "The session that the map was made from.",
    "recurrence_session": "The session that shows what regrew.",
    "chosen_by": "The column that named that session.",
    "registration": "The correlation of the two sessions' fine detail after deformable registration.",
    "fold": "The fold that held this patient out; n/a for a model that was trained elsewhere.",
    **WHAT,
    "n": "Peritumoral voxels, or sectors that hold some.",
    "recurrent": "Those of them that recurred.",
    **METRICS,
    "reason": "Why a value in this row is n/a.",
}
SUMMARY = {
    "level": WHAT["level"],
    "metric": f"One of {', '.join(METRICS)}.",
    "predictor": f"{WHAT['predictor']} Also each patient's model minus distance.",
    "patients": "Patients for whom the metric is defined.",
    "mean": "The mean over them.",
    "sd": "The standard deviation; n/a for a single patient.",
    "low": "The lower 95% limit of the mean.",
    "high": "The upper 95% limit of the mean.",
}
IMPORTANCE = {
    "feature": "sequence_image_family_feature.",
    "importance": "Its share of the classifier's own measure of importance.",
    "cumulative": "The sum down to this row.",
    "folds": "How many of the folds' models chose it too.",
}
EXCLUDED = {**PARTICIPANT, "reason": "Why the patient was left out."}


@dataclass(frozen=True)
class Cohort:
    bids_dir: Path
    output_dir: Path
    participant_label: list[str]
    max_residual_ml: float
    nprocs: int
    column: Sequence[str] = ()


@dataclass(frozen=True)
class Recipe:
    classifier: str
    sequences: list[str]  # empty for the default
    split_by: str
    folds: int
    max_voxels: int
    max_features: int
    method: str  # distance, or paper
    distance_mm: float


@dataclass(frozen=True)
class Sample:
    """One patient's training voxels: for the classifier, and others for the effect of distance."""

    table: np.ndarray
    labels: np.ndarray
    distance_mm: np.ndarray
    regrew: np.ndarray


@dataclass(frozen=True)
class Prediction:
    """A classifier's answer for each voxel of a patient that it has not seen."""

    facts: dict[str, Any]
    region: Region
    regrew: np.ndarray
    probability: np.ndarray

    def scores(self, limit_mm: float, prior: DistancePrior | None) -> list[dict[str, Any]]:
        return [self.facts | row for row in score_patient(self.region, self.regrew, self.probability, limit_mm, prior)]


def train(cohort: Cohort, recipe: Recipe, folder: Path) -> None:
    refuse_existing_model(folder)
    folder.mkdir(parents=True, exist_ok=True)  # so that a read-only place fails before the work
    pairs, excluded = find_pairs(cohort.bids_dir, cohort.output_dir, cohort.participant_label, cohort.column)
    groups = {pair.subject: _group(pair, recipe.split_by) for pair in pairs}
    sequences = list(dict.fromkeys(recipe.sequences)) or _default_sequences(pairs)
    names = feature_names(sequences)
    logger.info("%d patients; %d features of %s", len(pairs), len(names), " ".join(sequences))

    with closing(Workers(cohort.nprocs)) as workers:

        def fit(subjects: Sequence[str]) -> tuple[RecurrenceModel, np.ndarray]:
            table = np.concatenate([samples[subject].table for subject in subjects])
            labels = np.concatenate([samples[subject].labels for subject in subjects])
            return fit_model(recipe.classifier, table, labels.astype(int), names, recipe.max_features, cohort.nprocs)

        sample = partial(_sample, names=names, recipe=recipe, cohort=cohort, workers=workers)
        samples = _for_each(pairs, sample, excluded, cohort.nprocs, "Labels and features")
        _write_excluded(folder, excluded, len(samples))
        pairs = [pair for pair in pairs if pair.subject in samples]
        fold_of = assign_folds({subject: groups[subject] for subject in samples}, recipe.folds, recipe.split_by)
        models = {}
        for fold in sorted(set(fold_of.values())):
            logger.info("Fitting %s without fold %d of %d", recipe.classifier, fold, max(fold_of.values()))
            models[fold] = fit([subject for subject in samples if fold_of[subject] != fold])[0]
        held_out = {
            pair.subject: _predict(pair, models[fold_of[pair.subject]], cohort, workers)
            for pair in track(pairs, len(pairs), "Scores")
        }
        model, importance = fit(list(samples))

    priors = {} if recipe.method == "paper" else _fit_priors(samples, held_out, fold_of)
    rows = [
        row | {"fold": fold_of[subject]}
        for subject, prediction in held_out.items()
        for row in prediction.scores(recipe.distance_mm, priors.get(fold_of[subject]))
    ]
    order = np.argsort(-importance, kind="stable")
    ranking = [
        {"feature": model.features[index], "importance": float(importance[index]), "cumulative": float(total)}
        | {"folds": sum(model.features[index] in other.features for other in models.values())}
        for index, total in zip(order, np.cumsum(importance[order]))
    ]
    write_results(folder, importance=(ranking, IMPORTANCE))
    write_importance_figure(folder, ranking)
    verdict = _write_scores(folder, rows)
    write_study_model(
        folder,
        TASK,
        recipe.classifier,
        model.content,
        features=model.features,
        distance_mm=recipe.distance_mm,
        distance_prior=asdict(priors[NO_FOLD]) if priors else None,
        summary=f"Trained on {len(pairs)} patients of {cohort.bids_dir.resolve().name}. "
        f"Held out by {recipe.split_by}: {verdict}",
        recipe=vars(recipe) | {"sequences": sequences, "max_residual_ml": cohort.max_residual_ml},
        training_voxels=sum(len(one.labels) for one in samples.values()),
        training_scans=sorted(sha256(pair.postop.source("t1c")) for pair in pairs),
    )


def evaluate(cohort: Cohort, model_folder: Path, folder: Path) -> None:
    if folder.resolve() == model_folder.resolve():
        raise InputError(f"{folder}: the results would replace the model's own; name another folder")
    model, manifest = read_model(model_folder)
    pairs, excluded = find_pairs(cohort.bids_dir, cohort.output_dir, cohort.participant_label, cohort.column)
    with closing(Workers(cohort.nprocs)) as workers:

        def score(pair: Pair) -> list[dict[str, Any]]:
            if sha256(pair.postop.source("t1c")) in manifest.training_scans:
                raise Unsuitable("the model was trained on this patient")
            return _predict(pair, model, cohort, workers).scores(manifest.distance_mm, manifest.distance_prior)

        scores = _for_each(pairs, score, excluded, cohort.nprocs, "Scores")
    _write_excluded(folder, excluded, len(scores))
    _write_scores(folder, [row for rows in scores.values() for row in rows])


def balanced_sample(regrew: np.ndarray, max_voxels: int) -> np.ndarray:
    """As many voxels of each class. Balance within each patient leaves nothing to gain from telling patients apart."""
    classes, rng = (np.flatnonzero(regrew), np.flatnonzero(~regrew)), np.random.default_rng(0)
    count = min(max_voxels, *map(len, classes))
    return np.sort(np.concatenate([rng.choice(voxels, count, replace=False) for voxels in classes]))


def assign_folds(groups: Mapping[str, str], folds: int, split_by: str) -> dict[str, int]:
    """Each subject's fold, from 1. A group, such as a site, is never split."""
    subjects, count = list(groups), len(set(groups.values()))
    if min(count, folds) < 2:
        raise InputError(f"a split by {split_by} needs 2 or more of them, and of folds; found {count} and {folds}")
    splits = GroupKFold(min(folds, count)).split(subjects, groups=list(groups.values()))
    return {subjects[index]: fold for fold, (_, held) in enumerate(splits, 1) for index in held}


def _group(pair: Pair, split_by: str) -> str:
    if split_by == "patient":
        return pair.subject
    if not (value := pair.facts and pair.facts.text(column_name(split_by))):
        raise InputError(f"{pair.postop.bids_root}: participants.tsv gives no {split_by} for {pair.subject}")
    return value.casefold()


def _default_sequences(pairs: Sequence[Pair]) -> list[str]:
    without = [pair.subject for pair in pairs if "adc" not in available_sequences(pair.postop)]
    if 0 < len(without) < len(pairs):
        logger.warning("ADC is not used, since %s have none; --sequences can ask for it", ", ".join(without))
    return [*SEQUENCES] if without else [*SEQUENCES, "adc"]


def _for_each(
    pairs: Sequence[Pair], work: Callable[[Pair], Result], excluded: dict[str, str], threads: int, title: str
) -> dict[str, Result]:
    """The results by subject. Those whose input is bad or unsuitable are added to `excluded`."""
    results, pool = {}, ThreadPoolExecutor(threads)
    try:
        for pair, job in track([(pair, pool.submit(work, pair)) for pair in pairs], len(pairs), title):
            try:
                results[pair.subject] = job.result()
            except InputError as error:
                excluded[pair.subject] = shareable(str(error), {"BIDS_DIR": pair.postop.bids_root})
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _labelled(
    pair: Pair, features: Sequence[str], cohort: Cohort, workers: Workers
) -> tuple[Region, Scans, np.ndarray, float]:
    tumor = pair.postop.mask("tumor")
    if (residual_ml := volume_ml(tumor.with_data(tumor.data == ENHANCING))) > cohort.max_residual_ml:
        raise Unsuitable(f"{residual_ml:.1f} mL still enhance after surgery, over --max-residual-ml")
    region, scans = read_exam(pair.postop, features, workers, operated=True)
    regrew, correlation = regrowth(pair, region, workers)
    if min(regrew.sum(), (~regrew).sum()) < MIN_CLASS_VOXELS:
        counts = f"{regrew.sum()} of {len(regrew)} peritumoral voxels later enhance"
        raise Unsuitable(f"{counts}, but each class needs {MIN_CLASS_VOXELS}; is the recurrence distant?")
    return region, scans, regrew, correlation


def _sample(pair: Pair, names: Sequence[str], recipe: Recipe, cohort: Cohort, workers: Workers) -> Sample:
    region, scans, regrew, _ = _labelled(pair, names, cohort, workers)
    balanced = rows = balanced_sample(regrew, recipe.max_voxels)
    if recipe.method != "paper":
        rows = matched_sample(regrew, region.distance_mm, recipe.max_voxels)
        if not rows.size:  # distance alone parts the classes
            rows = balanced_sample(regrew, MIN_CLASS_VOXELS)
    table = voxel_features(scans.standardized, scans.mask, names, scans.nearest[rows])
    return Sample(table, regrew[rows], region.distance_mm[balanced], regrew[balanced])


def _fit_priors(
    samples: Mapping[str, Sample], held_out: Mapping[str, Prediction], fold_of: Mapping[str, int]
) -> dict[int, DistancePrior]:
    """For each fold, from the patients of the others; and as NO_FOLD, from everyone."""
    training = {
        fold: [subject for subject in samples if fold_of[subject] != fold] for fold in (NO_FOLD, *fold_of.values())
    }
    priors = {}
    for fold, subjects in training.items():
        distance_mm = np.concatenate([samples[subject].distance_mm for subject in subjects])
        prior = fit_prior(distance_mm, np.concatenate([samples[subject].regrew for subject in subjects]))
        predictions = [held_out[subject] for subject in subjects]
        gains = [auc_gains(prior, one.probability, one.region.distance_mm, one.regrew) for one in predictions]
        priors[fold] = replace(prior, classifier_weight=supported_weight(gains))
    return priors


def _predict(pair: Pair, model: RecurrenceModel, cohort: Cohort, workers: Workers) -> Prediction:
    region, scans, regrew, correlation = _labelled(pair, model.features, cohort, workers)
    facts = {
        "participant_id": pair.subject,
        "postop_session": pair.postop.files.session_id,
        "recurrence_session": pair.recurrence.files.session_id,
        "chosen_by": pair.chosen_by,
        "registration": round(correlation, 3),
    }
    # Every patient's is held at once, so not with a whole head's mask.
    mask = cropped(region.mask)
    return Prediction(facts, replace(region, mask=mask.with_data(mask.data.copy())), regrew, model.probability(scans))


def _write_excluded(folder: Path, excluded: Mapping[str, str], usable: int) -> None:
    rows = [{"participant_id": subject, "reason": reason} for subject, reason in sorted(excluded.items())]
    for row in rows:
        logger.warning("%s is left out: %s", *row.values())
    write_results(folder, excluded=(rows, EXCLUDED))
    if not usable:
        raise InputError(f"no patient can be used; the reasons are above, and in {folder}")


def _write_scores(folder: Path, rows: Sequence[dict[str, Any]]) -> str:
    """Returns the result in a sentence."""
    summary = summarize(rows)
    write_results(folder, evaluation=(rows, EVALUATION), summary=(summary, SUMMARY))
    write_roc_figures(folder, rows)
    auc = {row["predictor"]: row for row in summary if (row["level"], row["metric"]) == ("voxel", "auc")}
    gain = auc["model minus distance"]
    limits = "" if gain["low"] is None else f" (95% limits {gain['low']:+.2f} to {gain['high']:+.2f})"
    verdict = (
        f"mean voxel AUC {auc['model']['mean']:.2f}, against {auc['distance']['mean']:.2f} for distance from the "
        f"cavity alone; difference {gain['mean']:+.2f}{limits}."
    )
    logger.info("%d patients: %s", gain["patients"], verdict)
    return verdict
