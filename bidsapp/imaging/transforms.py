"""Linear transforms as 4x4 matrices on RAS+ millimeters, and as ITK text files."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def translation(shift_mm: np.ndarray) -> np.ndarray:
    return from_matvec(np.eye(3), shift_mm)


def displacement_mm(transform: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    return np.linalg.norm(apply_affine(transform, points_mm) - points_mm, axis=1)


def from_itk_text(text: str) -> np.ndarray:
    """The reverse of `itk_text`."""
    values = np.array(text.partition("\nParameters:")[2].splitlines()[0].split(), float)
    return np.linalg.inv(RAS_TO_LPS @ from_matvec(values[:9].reshape(3, 3), values[9:]) @ RAS_TO_LPS)


def itk_text(moving_to_fixed: np.ndarray) -> str:
    """The file with which `antsApplyTransforms` resamples the moving image onto the fixed one."""
    # ITK stores the way back, from fixed points to moving ones, and in LPS.
    matrix = RAS_TO_LPS @ np.linalg.inv(moving_to_fixed) @ RAS_TO_LPS
    parameters = " ".join(f"{value + 0:.12g}" for value in [*matrix[:3, :3].ravel(), *matrix[:3, 3]])
    return (
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0 0\n"
    )
