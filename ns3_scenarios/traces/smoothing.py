"""Takes the scatter of a receiver, or of its time stamps, out of a path.

Scatter makes a path zigzag: a sample that lies to one side of its neighbours is followed by one to
the other side. Turns, climbs and stops don't, so a path without that sign is left as it is.
"""

import numpy as np

from bridge.units import SECOND_NS
from ns3_scenarios.flights import IMPOSSIBLE_MPS, Floats
from ns3_scenarios.traces.recording import METRES_A_DEGREE, Frame, Samples, apart_m, runs
from ns3_scenarios.traces.staleness import GAP_NS

FEWEST_SAMPLES = 12
LONGEST_STEP_S, DENSE_STEP_S = 5.5, 1.5
"""On average. Sparser rows may be waypoints, which can zigzag in earnest."""
ZIGZAG = 0.3
"""Minus the correlation of successive bends: 2/3 for white noise, and about 0 or less in flight."""
LEAST_SCATTER_M = 0.05
HARMLESS_MPS = {(0, 1): 0.7, (2,): 0.15}
"""By axes, the false speed that may be left. It costs more upwards, as no descent pays it back."""
CELL_S, LONGER_CELLS_S, WINDOW = 0.5, (1.0, 2.0), 15
WIDTHS_S = (0.1, 30.0)
SPLINE_SPEED_VARIANCE = 0.088
"""Times σ² Δt / h³: what a spline of width h leaves of white noise, as variance of the speed."""


def smooth(samples: Samples, frame: Frame) -> Floats:
    """Returns the metres by which it has moved each sample of the stretches that it changed."""
    time_ns, place, moved_m = samples.time_ns, samples.place, [np.empty(0)]
    steps_ns = np.diff(time_ns)
    is_jump = apart_m(place[:-1], place[1:], frame) > IMPOSSIBLE_MPS * (steps_ns / SECOND_NS).clip(
        1
    )
    is_leg = (samples.present & ~samples.is_last)[:-1] & (steps_ns <= GAP_NS) & ~is_jump
    first, last = runs(is_leg)
    longest_s = DENSE_STEP_S if frame == "local" else LONGEST_STEP_S
    is_a_log = time_ns[last] - time_ns[first] <= longest_s * SECOND_NS * (last - first)
    for start, end in np.column_stack([first, last + 1])[is_a_log].tolist():
        if end - start < FEWEST_SAMPLES:
            continue
        scale, path = np.ones(3), place[start:end] - place[start]
        if frame != "local":
            path[:, 1] = np.unwrap(path[:, 1], period=360)
            scale[:2] = METRES_A_DEGREE, METRES_A_DEGREE * np.cos(np.radians(place[start, 0]))
        time_s = (time_ns[start:end] - time_ns[start]) / SECOND_NS
        path_m = path * scale
        shift_m = np.hstack(
            [_shift_m(time_s, path_m[:, axes], mps) for axes, mps in HARMLESS_MPS.items()]
        )
        if np.abs(shift_m).max() > LEAST_SCATTER_M:
            place[start:end] += shift_m / scale
            moved_m.append(np.linalg.norm(shift_m, axis=1))
    return np.concatenate(moved_m)


def _shift_m(time_s: Floats, path_m: Floats, harmless_mps: float) -> Floats:
    cell_s, cell_m = _averaged(time_s, path_m, CELL_S)
    if len(cell_s) < 4:
        return np.zeros_like(path_m)
    widths_s = _widths_s(cell_s, cell_m, harmless_mps)
    if not (widths_s.any() or _is_scattered(time_s, *_bends_m(time_s, path_m), harmless_mps)):
        return np.zeros_like(path_m)
    for length_s in LONGER_CELLS_S:  # A receiver's error wanders, and so grows with the interval.
        longer_s, longer_m = _averaged(cell_s, cell_m, length_s)
        if len(longer_s) >= FEWEST_SAMPLES:
            wider_s = np.interp(cell_s, longer_s, _widths_s(longer_s, longer_m, harmless_mps))
            widths_s = np.maximum(widths_s, wider_s)
    smooth_m = _spline(cell_s, cell_m, widths_s.clip(*WIDTHS_S))
    # The first and last cells' times lie a little inside the path's.
    ends_s, outer, inner = time_s[[0, -1]], [0, -1], [1, -2]
    onward = (ends_s - cell_s[outer]) / (cell_s[outer] - cell_s[inner])
    smooth_m[outer] += onward[:, None] * (smooth_m[outer] - smooth_m[inner])
    cell_s[outer] = ends_s
    at_samples_m: Floats = np.column_stack([np.interp(time_s, cell_s, axis) for axis in smooth_m.T])
    return at_samples_m - path_m


def _averaged(time_s: Floats, path_m: Floats, length_s: float) -> tuple[Floats, Floats]:
    starts = np.flatnonzero(np.diff(np.floor(time_s / length_s + 0.499), prepend=-1))
    counts = np.diff(starts, append=len(time_s))
    return np.add.reduceat(time_s, starts) / counts, np.add.reduceat(path_m, starts) / counts[
        :, None
    ]


def _bends_m(time_s: Floats, path_m: Floats) -> tuple[Floats, Floats]:
    """How far the two ends of each inner leg are off their neighbours' lines.

    For white noise, each has the noise's deviation, and their correlation is -2/3.
    """
    late = ((time_s[1:-1] - time_s[:-2]) / (time_s[2:] - time_s[:-2]))[:, None]
    off_m = path_m[1:-1] - (1 - late) * path_m[:-2] - late * path_m[2:]
    off_m /= np.sqrt(1 + late**2 + (1 - late) ** 2)
    return off_m[:-1], off_m[1:]


def _is_scattered(time_s: Floats, ones_m: Floats, nexts_m: Floats, harmless_mps: float) -> bool:
    opposed_m2, step_s = -(ones_m * nexts_m).sum(), np.ptp(time_s) / len(ones_m)
    least_m = max(LEAST_SCATTER_M, harmless_mps * step_s / 2)
    is_a_zigzag = opposed_m2 > ZIGZAG * (ones_m**2 + nexts_m**2).sum() / 2
    return bool(is_a_zigzag and 1.5 * opposed_m2 > len(ones_m) * least_m**2)


def _widths_s(time_s: Floats, path_m: Floats, harmless_mps: float) -> Floats:
    """At each sample, the least smoothing that makes the scatter around it harmless."""
    bends_m = _bends_m(time_s, path_m)
    if not _is_scattered(time_s, *bends_m, harmless_mps):
        # False times scatter along the course, where a steady turn's bends can't outweigh them.
        legs_m = np.linalg.norm(np.diff(path_m, axis=0, prepend=path_m[:1]), axis=1, keepdims=True)
        bends_m = _bends_m(time_s, legs_m.cumsum(axis=0))
        is_dense = np.ptp(time_s) < DENSE_STEP_S * len(time_s)
        if not (is_dense and _is_scattered(time_s, *bends_m, 3 * harmless_mps)):
            return np.zeros(len(time_s))
    variance_m2 = np.pad(-1.5 * np.einsum("ij,ij->i", *bends_m), (1, 2), "edge")
    density = np.pad(variance_m2 * np.gradient(time_s), WINDOW, "reflect")
    local = np.convolve(density, np.hanning(2 * WINDOW + 1) / WINDOW, "valid").clip(0)
    widths_s: Floats = np.cbrt(SPLINE_SPEED_VARIANCE * local / harmless_mps**2)
    return widths_s


def _spline(time_s: Floats, path_m: Floats, widths_s: Floats) -> Floats:
    """The path that minimises ∫ (its distance from the samples / width²)² + acceleration² dt."""
    from scipy.linalg import solveh_banded

    steps_s = np.diff(time_s).clip(0.01)
    before, after = 1 / steps_s[:-1], 1 / steps_s[1:]
    stencil = np.array([before, -before - after, after]) / np.sqrt((steps_s[:-1] + steps_s[1:]) / 2)
    weights, bands = np.gradient(time_s) / widths_s**4, np.zeros((3, len(time_s)))
    bands[0] = weights
    for row in range(3):
        for band in range(3 - row):
            bands[band, row : row + len(before)] += stencil[row] * stencil[row + band]
    smooth_m: Floats = solveh_banded(bands, weights[:, None] * path_m, lower=True)
    return smooth_m
