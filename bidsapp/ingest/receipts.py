"""What `import` remembers, inside the data set, of each image that it wrote. Nothing here tells whose it is."""

from pathlib import Path

from pydantic import BaseModel, Field, JsonValue, ValidationError

from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.ingest.records import Kind

FOLDER = Path("code", "import")
MASKS = Path("derivatives", "imported")


class Receipt(BaseModel, frozen=True):
    # Under the data set's root; empty while the image is set aside.
    path: str = Field(pattern=r"^((derivatives/imported/)?sub-\w+/ses-\w+/\w+/[\w-]+\.nii\.gz)?$")
    participant_id: str
    session_id: str
    kind: Kind
    converted_as: Kind
    signature: str
    sha256: str  # as written; a file that differs was edited since
    sidecar: dict[str, JsonValue]
    mask_labels: str = ""
    values: list[int] = []  # those in a mask


def read_receipts(root: Path) -> dict[str, Receipt]:
    """By the token of the plan's row."""
    receipts = {}
    for path in sorted((root / FOLDER).glob("s*.json")):
        try:
            receipts[path.stem] = Receipt.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{path} is damaged; delete it and its image, and that scan is imported again") from error
    return receipts


def write_receipt(root: Path, token: str, receipt: Receipt) -> None:
    write_file(receipt_path(root, token), receipt.model_dump_json(indent=2) + "\n")


def receipt_path(root: Path, token: str) -> Path:
    return root / FOLDER / f"{token}.json"


def set_aside_path(root: Path, token: str) -> Path:
    return root / FOLDER / f"{token}.nii.gz"
