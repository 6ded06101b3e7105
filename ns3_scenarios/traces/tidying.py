"""Puts a recording's samples in order, drops the false ones, and says what is odd in the rest."""

from dataclasses import replace

import numpy as np

from bridge.units import SECOND_NS, to_ns, to_s
from ns3_scenarios.flights import IMPOSSIBLE_MPS, Floats, Ints
from ns3_scenarios.traces import parking, smoothing, staleness
from ns3_scenarios.traces.recording import (
    UNNAMED,
    Bools,
    Frame,
    Recording,
    Samples,
    apart_m,
    counted,
)
from ns3_scenarios.traces.source import Source

SHORTEST_STEP_S = 0.1  # Telemetry comes in bursts, so closer stamps say nothing of speed.
MAX_GLITCH_SAMPLES = 5
GAP_S, GAP_STEPS = 5.0, 5


def tidy(source: Source, recording: Recording) -> None:
    samples = recording.samples
    if recording.frame != "local":
        samples = _with_a_fix(source, samples)
    samples, may_be_off = samples.sorted(), recording.is_measured and source.settings.smooth
    if may_be_off and (late := staleness.spread_bursts(samples, recording.frame)):
        source.note(f"{counted(late, 'sample')} came in bursts, and went back to the stalls before")
    samples = _one_an_instant(source, samples, recording.is_sampled)
    _fill_heights(source, samples)
    if recording.frame != "local" and recording.clock != "run":
        samples = _without_glitches(source, samples)
    max_gap_s = source.settings.max_gap_s
    samples.present = samples.present & ~samples.is_last
    recording.samples = samples
    if recording.is_sampled:
        _report_gaps(source, recording)
    if max_gap_s and recording.is_sampled:
        samples.present &= np.diff(samples.time_ns, append=0) <= to_ns(max_gap_s)
    if may_be_off:
        recording.samples = samples = _steadied(source, samples, recording.frame)
    if recording.is_measured and samples.parked.any():
        samples.parked = parking.believable(samples, recording.frame)
    _report_jumps(source, recording)
    if parked_ns := np.diff(samples.time_ns, append=0)[samples.parked & samples.present].sum():
        source.note(f"{to_s(parked_ns):,.1f} s on the ground take no flight power")


def would_be_steadied(samples: Samples) -> bool:
    """Whether `tidy` would change these rows in metres, if it took them for a log."""
    trial = replace(samples, place=samples.place.copy())
    return bool(
        staleness.spread_bursts(trial, "local")
        or len(staleness.without_repeats(trial, "local")) < len(trial)
        or len(smoothing.smooth(trial, "local"))
    )


def _steadied(source: Source, samples: Samples, frame: Frame) -> Samples:
    fresh = staleness.without_repeats(samples, frame)
    if repeats := len(samples) - len(fresh):
        source.note(f"dropped {counted(repeats, 'sample')} that repeated the fix before")
    if len(moved_m := smoothing.smooth(fresh, frame)):
        source.note(
            f"its positions scatter, and were smoothed by {moved_m.mean():,.1f} m on average and "
            f"{moved_m.max():,.1f} m at most (mobility.smooth)"
        )
    return fresh


def _with_a_fix(source: Source, samples: Samples) -> Samples:
    """A receiver without a fix says 0, 0, and an estimator then drifts about that point."""
    latitude, longitude, _ = np.abs(samples.place.T)
    valid = (latitude <= 90) & (longitude <= 360)
    from_nowhere = np.maximum(latitude, longitude)
    farthest = from_nowhere[valid].max(initial=0)
    valid &= from_nowhere > (0.01 if farthest > 1 else 0)
    if not valid.any():
        raise source.error("it holds no valid position: there never was a fix")
    if not valid.all():
        source.note(f"dropped {counted(int((~valid).sum()), 'sample')} without a fix")
    return samples[valid]


def _one_an_instant(source: Source, samples: Samples, is_sampled: bool) -> Samples:
    def repeats(rows: Samples) -> Bools:
        is_tied: Bools = np.diff(rows.time_ns, prepend=0) == 0
        return is_tied & ~rows.is_first

    is_repeat = repeats(samples)
    if not is_repeat.any():
        return samples
    if is_sampled:
        rows = np.flatnonzero(is_repeat)
        if differing := (np.abs(samples.place[rows] - samples.place[rows - 1]) > 0).any(1).sum():
            source.note(f"dropped {counted(differing, 'sample')} with the time of the one before")
        # A UAV is there after an instant if its last row of that instant says so.
        present = samples.present[~np.roll(is_repeat, -1)]
        samples = samples[~is_repeat]
        samples.present = present
        return samples
    # In an exact path the last row of an instant holds. A different first one is a jump's start.
    firsts, lasts = np.flatnonzero(~is_repeat), np.flatnonzero(~np.roll(is_repeat, -1))
    moved = firsts < lasts
    moved[moved] = np.abs(samples.place[firsts[moved]] - samples.place[lasts[moved]]).max(1) > 1e-6
    leaving = samples[firsts[moved & ~samples.is_first[firsts]]]
    if not len(leaving):
        return samples[lasts]
    leaving.time_ns = leaving.time_ns - 1
    samples = Samples.join([samples[lasts], leaving]).sorted()
    return samples[~repeats(samples)]


def _fill_heights(source: Source, samples: Samples) -> None:
    lacking = ~(np.abs(samples.place[:, 2]) < 1e8)
    if not lacking.any():
        return
    source.note(
        f"{counted(int(lacking.sum()), 'sample')} had no height, and took their neighbours'"
    )
    for rows in np.split(np.arange(len(samples)), np.flatnonzero(samples.is_first)[1:]):
        known, unknown = rows[~lacking[rows]], rows[lacking[rows]]
        times_ns, up = samples.time_ns, samples.place[:, 2]
        up[unknown] = np.interp(times_ns[unknown], times_ns[known], up[known]) if len(known) else 0


def _is_impossible(metres: Floats, steps_ns: Ints) -> Bools:
    return metres > IMPOSSIBLE_MPS * np.maximum(steps_ns / SECOND_NS, SHORTEST_STEP_S)


def _without_glitches(source: Source, samples: Samples) -> Samples:
    """A few fixes that are impossibly far from a path which is possible without them."""
    places, times_ns = samples.place, samples.time_ns
    is_last = samples.is_last
    is_jump = _is_impossible(apart_m(places[:-1], places[1:], "altitude"), np.diff(times_ns))
    is_jump &= ~is_last[:-1]
    if not is_jump.any() or is_jump.mean() > 0.3:
        return samples
    starts = np.flatnonzero(np.append(True, is_jump | is_last[:-1]))
    ends = np.append(starts[1:], len(samples))
    short = np.flatnonzero(ends - starts <= MAX_GLITCH_SAMPLES)
    start, end = starts[short], ends[short]
    before, after = start - 1, end % len(samples)
    bridge_m = apart_m(places[before], places[after], "altitude")
    is_inside = ~is_last[before] & ~is_last[end - 1]
    is_stray = is_inside & ~_is_impossible(bridge_m, times_ns[after] - times_ns[before])
    is_long = np.append(ends - starts > 2 * MAX_GLITCH_SAMPLES, False)
    is_stray |= is_last[before] & ~is_last[end - 1] & is_long[short + 1]
    is_stray |= ~is_last[before] & is_last[end - 1] & is_long[short - 1]
    keep = np.ones(len(starts), bool)
    keep[short[is_stray]] = False
    kept = samples[np.repeat(keep, ends - starts)]
    if dropped := len(samples) - len(kept):
        source.note(f"dropped {counted(dropped, 'sample')} an impossible jump away from the path")
    return kept


def _where(recording: Recording, row: int) -> str:
    samples = recording.samples
    name = recording.names[samples.uav[row]]
    zero_ns = 0 if recording.clock == "run" else samples.time_ns.min()
    whose = "" if name == UNNAMED else f" of UAV {name!r:.40}"
    return f"at {to_s(samples.time_ns[row] - zero_ns):,.1f} s{whose}"


def _report_gaps(source: Source, recording: Recording) -> None:
    samples = recording.samples
    steps_s = np.diff(samples.time_ns, append=0) / SECOND_NS * samples.present
    if not samples.present.any():
        return
    usual_s = np.quantile(steps_s[samples.present], 0.5, method="lower")
    is_regular = (np.abs(steps_s[samples.present] - usual_s) < usual_s / 10).mean() > 0.6
    is_gap = steps_s > max(GAP_S, GAP_STEPS * usual_s)
    if recording.frame == "local":  # Waypoints come when they like, and a fixed node comes once.
        is_gap &= is_regular & np.diff(samples.place, axis=0, append=0).any(axis=1)
    if is_gap.any():
        row, limit_s = int((steps_s * is_gap).argmax()), source.settings.max_gap_s
        meanwhile = f"absent in those over {limit_s:g} s" if limit_s else "flown straight across"
        source.note(
            f"{counted(int(is_gap.sum()), 'gap')} between samples, the longest of "
            f"{steps_s[row]:,.1f} s {_where(recording, row)}; {meanwhile} (mobility.max_gap_s)"
        )


def _report_jumps(source: Source, recording: Recording) -> None:
    samples = recording.samples
    metres = apart_m(samples.place[:-1], samples.place[1:], recording.frame) * samples.present[:-1]
    is_jump = _is_impossible(metres, np.diff(samples.time_ns))
    if is_jump.any():
        row = int((metres * is_jump).argmax())
        source.note(
            f"{counted(int(is_jump.sum()), 'impossible jump')} (over {IMPOSSIBLE_MPS:g} m/s), the "
            f"longest of {metres[row]:,.0f} m {_where(recording, row)}; flown as recorded"
        )
