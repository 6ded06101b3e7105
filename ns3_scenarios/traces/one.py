"""The ONE's movement files, and its event files, of which the connections are read."""

import re

import numpy as np
import polars as pl

from bridge.units import to_ns, to_s
from ns3_scenarios.traces import text
from ns3_scenarios.traces.recording import MAX_TIME_S, Recording, Samples, counted
from ns3_scenarios.traces.source import Source
from ns3_scenarios.traces.text import NUMBER, TEXT

GAP = r"[\s,;]+"
WORD = r"[!-+\--:<-~]+"
BOUNDS = rf"^{NUMBER}(?:\s+{NUMBER}){{5}}(?:(?:\s+{NUMBER}){{2}})?$"
SAMPLE = (
    rf"(?<time>{NUMBER})\s+(?<id>[!-~]+)\s+(?<x>{NUMBER})\s+(?<y>{NUMBER})(?:\s+(?<z>{NUMBER}))?"
)
EVENT = (
    rf"(?<time>{NUMBER}){GAP}(?:CONN{GAP}(?<uav>{WORD}){GAP}(?<peer>{WORD}){GAP}(?<state>up|down)"
    rf"|C|S|DE|A|DR|R)(?:{GAP}[ -~\t]*)?"
)


def read_movement(source: Source) -> Recording:
    lines = text.below_the_title(text.statements(source), BOUNDS)
    header = lines["text"][0] if len(lines) else ""
    has_header = re.match(BOUNDS, header) is not None
    rows = text.fields(source, lines.slice(has_header), SAMPLE, "`time id x y`")
    if rows.is_empty():
        return Recording([])
    names, uav = text.numbered(rows["id"])
    samples = Samples.of(uav, text.nanoseconds(source, rows), text.metres(source, rows, *"xyz"))
    *earlier, end_ns = np.unique(samples.time_ns)[-2:].tolist()
    stated_ns = to_ns(np.clip(float(header.split()[1]), 0, MAX_TIME_S)) if has_header else 0
    if earlier and stated_ns > end_ns + 2 * (end_ns - earlier[0]):
        source.note(f"its rows end at {to_s(end_ns):g} s, its header at {to_s(stated_ns):g} s")
    else:
        end_ns = max(end_ns, stated_ns)
    return Recording(names, samples.held(None, end_ns))


def read_events(source: Source) -> Recording:
    lines = text.below_the_title(text.statements(source), f"^{NUMBER}{GAP}")
    lines = lines.filter(~TEXT.str.contains(r"^[\s,;]*$"))
    rows = text.fields(source, lines, EVENT, "`time CONN a b up` or `down`, or a message's event")
    end_ns = int(text.nanoseconds(source, rows).max(initial=0))
    rows = rows.drop_nulls("state")
    if rows.is_empty():
        return Recording([])
    names, hosts = text.numbered(_one_spelling(pl.concat([rows["uav"], rows["peer"]])))
    uav, peer = np.sort(hosts.reshape(2, -1), axis=0)
    step = np.where((rows["state"].str.to_lowercase() == "up").to_numpy(), 1, -1)
    events = pl.DataFrame(
        {"uav": uav, "peer": peer, "time": text.nanoseconds(source, rows), "step": step}
    ).sort("uav", "peer", "time", -pl.col("step"))
    # A pair is in contact while it has had more ups than downs. A down while it is not, is void.
    balance, pair = pl.col("step").cum_sum(), ("uav", "peer")
    events = events.with_columns(depth=(balance - balance.cum_min().clip(None, 0)).over(pair))
    # Where that never adds up, an up was only repeated, and any down ends it, as in The ONE.
    is_up = (pl.col("step") > 0).cast(pl.Int64)
    adds_up = (pl.col("depth") <= is_up).last().over(pair)
    events = events.with_columns(depth=pl.when(adds_up).then("depth").otherwise(is_up))
    spells = events.with_columns(until=pl.col("time").shift(-1).over(pair))
    spells = spells.filter(pl.col("depth") > 0)
    if endless := spells["until"].null_count():
        source.note(f"{counted(endless, 'contact')} without a `down` lasted to the end")
    contacts = spells.select(*pair, "time", pl.col("until").fill_null(end_ns)).to_numpy()
    return Recording(names, contacts=contacts, end_ns=end_ns)


def _one_spelling(hosts: pl.Series) -> pl.Series:
    """The ONE knows a host by its number, so `p7` and `7` in one file are the same."""
    names = set(hosts.unique().to_list())
    numbers = {name: re.sub(r"^\D+", "", name) for name in names}
    return hosts.replace({name: number for name, number in numbers.items() if number in names})
