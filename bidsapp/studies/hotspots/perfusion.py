"""Perfusion maps from a dynamic susceptibility contrast series. Curves are (voxels, frames)."""

import numpy as np
from scipy import fft
from scipy.integrate import cumulative_trapezoid

from bidsapp.errors import InputError

MAPS = {
    "cbv": "Blood volume with leakage correction, in mL/100 mL if the arterial input had no partial volume.",
    "cbvraw": "Blood volume without leakage correction, in the same unit.",
    "cbf": "Blood flow, in mL/100 mL/min on the same terms.",
    "mtt": "Mean transit time, in s.",
    "ttp": "Time from the end of the baseline to the peak, in s.",
    "k1": "The curve's size relative to that of normal brain.",
    "k2": "Leakage, in 1/s; positive where T1 effects dominate.",
    "r2": "The share of the curve's variance that the leakage model explains.",
}
MAX_OSCILLATION = 0.065
ARTERIAL_VOXELS = 10
ARTERIAL_LEAD_S, FIRST_PASS_S = 3, 25
MIN_BASELINE_FRAMES = 3


def perfusion_maps(signal: np.ndarray, normal: np.ndarray, repetition_s: float, echo_s: float) -> dict[str, np.ndarray]:
    """`normal` marks the voxels away from the tumor. Voxels with almost no signal are 0 in every map."""
    baseline = baseline_frames(signal.mean(axis=0), repetition_s)
    before = signal[:, baseline].mean(axis=1, dtype=float)
    usable = before > 0.2 * np.median(before)
    ratio = signal[usable, baseline.stop :] / before[usable, None]
    curves, normal = -np.log(ratio.clip(min=1e-3)) / echo_s, normal[usable]
    # A curve that reaches the noise floor has lost its peak.
    arterial = arterial_input(curves[normal & (ratio.min(axis=1) > 0.03)], repetition_s)
    # Large vessels would lend the reference their own timing, and plain tissue would then seem to leak.
    areas = curves.sum(axis=1)
    tissue = normal & (areas <= np.percentile(areas[normal], 90))
    corrected, k1, k2, r2 = correct_leakage(curves, curves[tissue].mean(axis=0), repetition_s)
    volume, flow = blood_volume(corrected, arterial), blood_flow(corrected, arterial, repetition_s)
    transit_s = np.divide(60 * volume, flow, out=np.zeros_like(flow), where=flow > 0)
    peak_s = (corrected.argmax(axis=1) + 1) * repetition_s
    maps = np.zeros((len(MAPS), len(signal)))
    maps[:, usable] = volume, blood_volume(curves, arterial), flow, transit_s, peak_s, k1, k2, r2
    return dict(zip(MAPS, maps))


def baseline_frames(mean_signal: np.ndarray, repetition_s: float) -> slice:
    """The frames after the magnetization has settled, and before the bolus reaches the arteries."""
    peak = int(mean_signal.argmin())
    level = np.median(mean_signal[: max(peak // 2, 1) + 1])
    depth = level - mean_signal[peak]
    noise = np.median(np.abs(np.diff(mean_signal)))
    if depth <= max(0.02 * level, 5 * noise):
        raise InputError("the brain's mean signal shows no bolus")
    start = int(np.argmax(mean_signal < level + 0.05 * depth))
    stop = np.flatnonzero(mean_signal[:peak] > level - 0.1 * depth)[-1] + 1 - round(ARTERIAL_LEAD_S / repetition_s)
    if stop - start < MIN_BASELINE_FRAMES:
        raise InputError(f"it has under {MIN_BASELINE_FRAMES} steady frames before the bolus")
    if (len(mean_signal) - stop) * repetition_s < FIRST_PASS_S:
        raise InputError(f"it ends within {FIRST_PASS_S} s of the bolus's arrival")
    return slice(start, int(stop))


def arterial_input(curves: np.ndarray, repetition_s: float) -> np.ndarray:
    """The mean of the tallest among the earliest of the large curves. Veins are as large, but later."""
    if np.count_nonzero(curves.sum(axis=1) > 0) < 10 * ARTERIAL_VOXELS:
        raise InputError("it covers too little normal brain for an arterial input")
    first_pass = curves[:, : round(FIRST_PASS_S / repetition_s)]
    # By size and not by rank: veins fill their voxels better, and would crowd out the arteries.
    areas = first_pass.sum(axis=1)
    large = np.flatnonzero(areas >= np.sort(areas)[-ARTERIAL_VOXELS] / 3)
    # Squared, so that the peak counts and not the tail or the noise.
    weights = first_pass[large].clip(min=0) ** 2
    arrival = weights @ np.arange(weights.shape[1]) / weights.sum(axis=1)
    early = large[np.argsort(arrival)[: max(len(large) // 10, ARTERIAL_VOXELS)]]
    return curves[early[np.argsort(-first_pass[early].max(axis=1))[:ARTERIAL_VOXELS]]].mean(axis=0)


def correct_leakage(curves: np.ndarray, reference: np.ndarray, repetition_s: float) -> tuple[np.ndarray, ...]:
    """Boxerman's model, curve = K1 reference - K2 ∫reference. Returns the corrected curves, K1, K2 and R²."""
    leaked = cumulative_trapezoid(reference, dx=repetition_s, initial=0)
    design = np.array([reference, -leaked])
    k1, k2 = terms = np.linalg.pinv(design.T) @ curves.T
    unexplained, variance = ((curves - terms.T @ design) ** 2).mean(axis=1), curves.var(axis=1)
    r2 = 1 - np.divide(unexplained, variance, out=np.ones_like(variance), where=variance > 0)
    return curves + k2[:, None] * leaked, k1, k2, r2.clip(min=0)


def blood_volume(curves: np.ndarray, arterial: np.ndarray) -> np.ndarray:
    return 100 * curves.sum(axis=1) / arterial.sum()


def blood_flow(curves: np.ndarray, arterial: np.ndarray, repetition_s: float) -> np.ndarray:
    """Block-circulant SVD (Wu et al., 2003), which a late bolus does not bias.

    A circulant matrix's singular values are its Fourier amplitudes. Each voxel drops as many of the small ones as
    it takes to calm its residue function.
    """
    length = 2 * len(arterial)
    spectra, response = fft.rfft(curves, length), fft.rfft(arterial * repetition_s, length)
    peaks, pending = np.zeros(len(curves)), np.arange(len(curves))
    for cutoff in np.arange(0.02, 0.9, 0.01):
        kept = np.abs(response) > cutoff * np.abs(response).max()
        residues = fft.irfft(spectra[pending] * np.divide(1, response, out=np.zeros_like(response), where=kept), length)
        peaks[pending] = residues.max(axis=1)
        pending = pending[np.abs(np.diff(residues, 2)).sum(axis=1) / length > MAX_OSCILLATION * peaks[pending]]
        if not pending.size:
            break
    return 6000 * peaks
