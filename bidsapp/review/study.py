"""An output folder as the server sees it: read afresh at each request, since jobs and editors may change it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from bidsapp.dataset.clinical import ClinicalTables
from bidsapp.dataset.names import folders, imaged_sessions
from bidsapp.derivatives.layout import ExamFiles, SubjectFiles
from bidsapp.derivatives.marks import merge_marks
from bidsapp.derivatives.measures import read_measurements, with_scans
from bidsapp.derivatives.options import with_remembered_options
from bidsapp.derivatives.staleness import Freshness, file_stat, subject_freshness
from bidsapp.errors import InputError
from bidsapp.measure.rows import QualityRow
from bidsapp.report.visits import ShownVisit, shown_visits
from bidsapp.response.assess import Assessment, assess
from bidsapp.settings import Settings
from bidsapp.tables.records import read_records
from bidsapp.workflows.context import Context
from bidsapp.workflows.measure import FAILED_DOUBT
from bidsapp.workflows.networks import Networks
from bidsapp.workflows.subject import update_subject


class Unknown(InputError):
    """The folders have no such subject, session or image."""


@dataclass(frozen=True)
class Study:
    context: Context

    @property
    def settings(self) -> Settings:
        """Those of the latest run, which may have been made since the server started."""
        return with_remembered_options(self.context.settings)

    @property
    def root(self) -> Path:
        return self.context.settings.output_dir

    @property
    def bids_root(self) -> Path:
        return self.context.settings.bids_dir

    @property
    def subjects(self) -> list[str]:
        return sorted(set(folders(self.root, "sub-")) & set(folders(self.bids_root, "sub-")))

    def exam(self, subject: str, session_id: str) -> ExamFiles:
        """Only names that the folders list, so that no request can build a path of its own."""
        if subject not in self.subjects or session_id not in imaged_sessions(self.bids_root, subject):
            raise Unknown("There is no such session.")
        return ExamFiles(self.root, subject, session_id)

    def work_list(self) -> list[dict[str, Any]]:
        """Every processed session, the most doubtful first."""
        marks, rows = merge_marks(self.root), []
        for subject in self.subjects:
            for order, row in enumerate(self._quality(SubjectFiles(self.root, subject))):
                mark = marks.of(subject, row.session_id)
                names = {"subject": subject, "session": row.session_id, "order": order}
                rows.append(names | {"doubt": row.doubt or 0, "warnings": row.warnings} | vars(mark))
        return sorted(rows, key=lambda row: -row["doubt"])

    def update(self, subject: str) -> Context:
        """Bring the subject's tables and page up to date, as either level would."""
        settings, files = self.settings, SubjectFiles(self.root, subject)
        clinical = ClinicalTables(settings.bids_dir, settings.column)
        networks = _networks(settings.models, settings.nprocs)
        context = replace(
            self.context, settings=settings, clinical=clinical, networks=networks, marks=merge_marks(self.root)
        )
        if subject_freshness(files, clinical.patient(subject), context.marks, settings) == Freshness.STALE:
            with ThreadPoolExecutor(2) as pool:
                if error := update_subject(files, context, pool).error:
                    raise InputError(error)
        return context

    def assessed(self, subject: str) -> tuple[Assessment, list[ShownVisit]]:
        context = self.update(subject)
        measured = read_measurements(SubjectFiles(self.root, subject))
        rejected = context.marks.rejections(subject, (row.session_id for row in measured.burden))
        patient = with_scans(context.clinical.patient(subject), measured, rejected)
        assessment = assess(patient, context.settings.criteria)
        return assessment, shown_visits(assessment, measured, context.marks)

    def _quality(self, files: SubjectFiles) -> list[QualityRow]:
        if (path := files.table("qc")).exists():
            return _read_quality(path, files.subject, tuple(file_stat(path)))
        warning = "it has no tables: it failed, or a job is working on it"
        names = [name for name in imaged_sessions(self.bids_root, files.subject) if files.exam(name).record.exists()]
        return [QualityRow(files.subject, name, doubt=FAILED_DOUBT, warnings=warning) for name in names]


@lru_cache(maxsize=1)
def _networks(models: tuple[Path, ...], nprocs: int) -> Networks:
    return Networks(models, nprocs=nprocs)


@lru_cache(maxsize=20_000)
def _read_quality(path: Path, subject: str, _stat: tuple[int, ...]) -> list[QualityRow]:
    return read_records(path, QualityRow, participant_id=subject)
