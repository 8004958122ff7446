"""Run a cohort as a Slurm array, then the group level."""

import getpass
import logging
import math
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import submitit

from bidsapp.dataset.clinical import ClinicalTables
from bidsapp.dataset.names import find_subjects
from bidsapp.derivatives.layout import SubjectFiles, check_output_folder
from bidsapp.derivatives.marks import read_marks
from bidsapp.derivatives.records import read_subject_record
from bidsapp.derivatives.staleness import checked_key, current_records, options_key, subject_is_current, subject_key
from bidsapp.errors import InputError
from bidsapp.files import read_json, write_json
from bidsapp.settings import Settings
from bidsapp.workflows.context import wanted_sessions
from bidsapp.workflows.networks import Networks

logger = logging.getLogger(__name__)

MAX_ARRAY = 1000  # Slurm's default limit


@dataclass(frozen=True)
class Resources:
    partition: str | None
    account: str | None
    minutes: int
    mem_gb: int
    gpus: int | None
    subjects_per_job: int
    max_running: int
    sbatch: list[tuple[str, str]]
    apptainer: Path | None


def submit_cohort(settings: Settings, resources: Resources, *, dry_run: bool) -> None:
    """Subjects that are finished, or are still in the queue from an earlier call, are not submitted again."""
    subjects = [
        name for name in find_subjects(settings.bids_dir, settings.participant_label) if wanted_sessions(settings, name)
    ]
    check_output_folder(settings.bids_dir, settings.output_dir)
    if resources.apptainer and not resources.apptainer.exists():
        raise InputError(f"{resources.apptainer}: no such image")
    if not dry_run and not shutil.which("sbatch"):
        raise InputError("sbatch was not found: run `gliometry submit` on a Slurm login node, outside the container")
    folder = settings.output_dir.resolve() / "logs" / "slurm"
    ledger = folder / "jobs.json"
    queued = _still_queued(read_json(ledger)) if ledger.exists() else {}
    missing = _unfinished([name for name in subjects if name not in queued], settings)
    size = max(resources.subjects_per_job, math.ceil(len(missing) / MAX_ARRAY))
    batches = [tuple(missing[start : start + size]) for start in range(0, len(missing), size)]
    commands = [job_command(replace(settings, participant_label=batch), "participant", resources) for batch in batches]
    group_command = job_command(settings, "group", replace(resources, gpus=None))
    logger.info(
        "%d subjects: %d to submit, %d already in the queue", len(subjects), len(missing), len(queued.keys() & subjects)
    )
    if dry_run:
        print(*map(shlex.join, [*commands, group_command]), sep="\n")
        return

    try:
        if commands:
            jobs = _executor(folder, settings, resources, {}).map_array(subprocess.check_call, commands)
            queued |= {subject: job.job_id for batch, job in zip(batches, jobs) for subject in batch}
            write_json(ledger, queued)
        # After any outcome: one failed subject must not hold back the cohort's tables, which list it as left out.
        arrays = sorted({job.split("_")[0] for job in queued.values()})
        after = {"dependency": ":".join(["afterany", *arrays])} if arrays else {}
        group = _executor(folder, settings, replace(resources, gpus=None), after).submit(
            subprocess.check_call, group_command
        )
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the job: {error}") from error
    logger.info("the group level is job %s; the jobs' logs will be in %s", group.job_id, folder)


def _unfinished(subjects: list[str], settings: Settings) -> list[str]:
    clinical, marks = ClinicalTables(settings.bids_dir, settings.column), read_marks(settings.output_dir)
    options = options_key(settings, Networks(settings.models).manifests)

    def is_finished(files: SubjectFiles) -> bool:
        record = read_subject_record(files)
        if not record.checked or record.checked != checked_key(settings, options, files.subject):
            return False
        try:
            patient = clinical.patient(files.subject)
        except InputError:
            return False
        records = current_records(files, patient, settings.bids_dir)
        if records is None or not set(wanted_sessions(settings, files.subject)) <= records.keys():
            return False
        key = subject_key(files, patient, records, marks, settings.criteria, settings.output_spaces)
        return subject_is_current(files, record, key)

    return [name for name in subjects if not is_finished(SubjectFiles(settings.output_dir, name))]


def job_command(settings: Settings, level: str, resources: Resources) -> list[str]:
    """The command line that gives these settings, with absolute paths. No shell ever reads it."""
    defaults = Settings(settings.bids_dir, settings.output_dir)
    folders = [settings.bids_dir.resolve(), settings.output_dir.resolve()]
    words = [*map(str, folders), level, "--nprocs", str(settings.nprocs), "--rano", settings.criteria.version]
    words += ["--confirmation-days", str(settings.criteria.confirmation_days)]
    words += [word for option in settings.column for word in ("--column", option)]
    values, usual = (vars(one) | vars(one.cohort) for one in (settings, defaults))
    for name, value in values.items():
        if name not in ("criteria", "cohort", "nprocs", "column") and value != usual[name]:
            given = value if isinstance(value, tuple) else (value,)
            items = [item.resolve() if isinstance(item, Path) else item for item in given if item is not True]
            words += [f"--{name.replace('_', '-')}", *map(str, items)]
            folders += [item for item in items if isinstance(item, Path)]
    if resources.apptainer is None:
        return [sys.executable, "-m", "bidsapp", *words]
    binds = [word for path in dict.fromkeys(folders) for word in ("--bind", str(path))]
    gpu = ["--nv"] if resources.gpus else []
    # The environment stays, since it holds the scheduler's choice of GPU. Without --no-eval, a shell reads the words.
    return ["apptainer", "run", "--no-home", "--no-eval", *gpu, *binds, str(resources.apptainer.resolve()), *words]


def _executor(folder: Path, settings: Settings, resources: Resources, more: dict[str, str]) -> submitit.SlurmExecutor:
    executor = submitit.SlurmExecutor(folder)
    executor.update_parameters(
        job_name="gliometry",
        partition=resources.partition,
        account=resources.account,
        time=resources.minutes,
        mem=f"{resources.mem_gb}G",
        cpus_per_task=settings.nprocs,
        srun_args=[f"--cpus-per-task={settings.nprocs}"],  # Slurm 22.05 to 23.02 do not pass it on to srun
        gres=resources.gpus and f"gpu:{resources.gpus}",
        array_parallelism=resources.max_running,
        additional_parameters=dict(resources.sbatch) | more,
    )
    return executor


def _still_queued(jobs: dict[str, str]) -> dict[str, str]:
    user = getpass.getuser()
    listing = subprocess.run(
        ["squeue", "--noheader", "--array", "--format=%i", "--user", user], capture_output=True, text=True
    )
    if listing.returncode:
        raise InputError(f"squeue failed: {listing.stderr.strip()}")
    active = set(listing.stdout.split())
    return {subject: job for subject, job in jobs.items() if job in active}
