"""What the radiomics studies write for an exam. All of one study's files carry its name as their `desc-`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidsapp.derivatives.columns import PARTICIPANT, SESSION, Columns, write_described
from bidsapp.derivatives.finished import SegmentedExam
from bidsapp.derivatives.layout import FORMAT_VERSION, ExamFiles
from bidsapp.derivatives.records import ExamRecord
from bidsapp.derivatives.sidecars import own_uri, write_sidecar
from bidsapp.derivatives.staleness import study_state
from bidsapp.errors import InputError
from bidsapp.files import read_json, write_file, write_json
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import encode_image


@dataclass(frozen=True)
class StudyFiles:
    exam: ExamFiles
    study: str

    def file(self, suffix: str, **entities: str) -> Path:
        pairs = "".join(f"{key}-{value}_" for key, value in entities.items())
        return self.exam.file(f"{pairs}desc-{self.study}_{suffix}")

    def mask(self, label: str | None = None) -> Path:
        return self.file("mask.nii.gz", **({"label": label} if label else {}))

    def parameter(self, name: str) -> Path:
        return self.file("parameter.nii.gz", param=name)

    def table(self, label: str | None = None) -> Path:
        return self.file("measures.tsv", **({"label": label} if label else {}))

    @property
    def name(self) -> str:
        """For the log."""
        return f"{self.exam.title} {self.study}"

    @property
    def probability(self) -> Path:
        return self.file("probseg.nii.gz")

    @property
    def record(self) -> Path:
        return self.file("record.json")

    def outputs(self) -> list[Path]:
        return sorted(set(self.record.parent.glob(f"{self.exam.subject}*_desc-{self.study}_*")) - {self.record})


def read_result(files: StudyFiles, exam: ExamRecord) -> dict[str, Any] | None:
    """What `write_result` stored, if the exam, its masks and the study's files are all as they were then."""
    try:
        stored = read_json(files.record)
    except InputError:
        return None
    state = study_state(files.exam, exam, files.outputs(), stored.get("format_version", 0))
    return stored if stored.get("state") == state else None


def write_result(files: StudyFiles, exam: ExamRecord, **fields: Any) -> None:
    state = study_state(files.exam, exam, files.outputs(), FORMAT_VERSION)
    write_json(files.record, fields | {"state": state, "format_version": FORMAT_VERSION})


def remove_results(files: StudyFiles) -> None:
    # The record goes last: it is what tells a later run that there may be something to remove.
    for path in [*files.outputs(), files.record]:
        path.unlink(missing_ok=True)


def write_study_image(path: Path, image: Image, description: str, exam: SegmentedExam, **fields: Any) -> None:
    write_file(path, encode_image(image, space_code=exam.record.space_code))
    sources = [own_uri(exam.files, exam.files.mask(kind)) for kind in exam.record.origins]
    sources += [f"bids:raw:{exam.record.sources[name]}" for name in exam.record.to_reference]
    write_sidecar(path, description, sources, SpatialReference=f"bids:raw:{exam.record.sources['t1c']}", **fields)


def write_exam_table(path: Path, files: ExamFiles, rows: Iterable[Mapping[str, Any]], columns: Columns) -> None:
    ids = {"participant_id": files.subject, "session_id": files.session_id}
    write_described(path, [{**ids, **row} for row in rows], {**PARTICIPANT, **SESSION, **columns})
