"""Diffusion kurtosis maps, by DIPY's weighted least squares."""

import numpy as np

from bidsapp.errors import InputError, require_extra

MAPS = {
    "fa": "Fractional anisotropy.",
    "md": "Mean diffusivity, in mm^2/s.",
    "ad": "Axial diffusivity, in mm^2/s.",
    "rd": "Radial diffusivity, in mm^2/s.",
    "mk": "Mean kurtosis.",
    "ak": "Axial kurtosis.",
    "rk": "Radial kurtosis.",
}
# In s/mm². Above the highest, the signal of brain no longer follows the kurtosis model.
UNWEIGHTED_B, HIGHEST_B, SHELL_GAP_B = 50, 3100, 400
KURTOSIS_RANGE = {"min_kurtosis": 0, "max_kurtosis": 3}
UNKNOWNS = 22
CHUNK_VOXELS = 10_000


def has_shells(bvalues: np.ndarray) -> bool:
    weighted = bvalues[(bvalues > UNWEIGHTED_B) & (bvalues <= HIGHEST_B)]
    return bool(weighted.size and np.ptp(weighted) >= SHELL_GAP_B and weighted.max() >= 1400)


def kurtosis_maps(signal: np.ndarray, bvalues: np.ndarray, directions: np.ndarray) -> dict[str, np.ndarray]:
    """From (voxels, volumes). No map depends on how the directions' axes are turned or flipped."""
    require_extra("hotspots", "dipy")
    from dipy.core.gradients import gradient_table
    from dipy.reconst import dki

    used = bvalues <= HIGHEST_B
    try:
        table = gradient_table(bvalues[used], bvecs=directions[used], b0_threshold=UNWEIGHTED_B)
        model = dki.DiffusionKurtosisModel(table, fit_method="WLS")
    except ValueError as error:
        raise InputError(f"its b-values and directions do not suit a kurtosis fit: {error}") from error
    design = model.design_matrix
    if np.linalg.matrix_rank(design / np.linalg.norm(design, axis=0).clip(min=1e-12), tol=1e-3) < UNKNOWNS:
        raise InputError("a kurtosis fit needs at least 15 distinct directions over two shells")
    parts = []
    for start in range(0, len(signal), CHUNK_VOXELS):
        # Rebuilt from its parameters, the fit computes each map for all voxels at once.
        fit = dki.DiffusionKurtosisFit(model, model.fit(signal[start : start + CHUNK_VOXELS, used]).model_params)
        kurtosis = [measure(**KURTOSIS_RANGE) for measure in (fit.mk, fit.ak, fit.rk)]
        parts.append([fit.fa, fit.md, fit.ad, fit.rd, *kurtosis])
    return dict(zip(MAPS, np.concatenate(parts, axis=1)))
