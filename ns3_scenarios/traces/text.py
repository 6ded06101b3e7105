"""A text file as a table of numbered lines, which the readers take apart column by column."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from ns3_scenarios.flights import Floats, Ints
from ns3_scenarios.traces.recording import MAX_COORDINATE_M, MAX_TIME_S, seconds_to_ns
from ns3_scenarios.traces.source import CUT_OFF, Source

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
DECIMALS = re.compile(rb"\.([0-9]+)$")
FIXED_LINES = 50  # Fewer could end alike by chance.
TEXT = pl.col("text")


def numbered_lines(source: Source, record_end: bytes = b"\n") -> pl.DataFrame:
    """Columns `line` and `text`. Where the file is cut off, a half record is left out."""
    data = source.data
    if _ends_within_a_number(data):
        source.note(CUT_OFF)
    if source.is_cut_off:
        data = data[: max(data.rfind(b"\n"), data.rfind(record_end)) + 1]
    # Not read_lines, which reserves over 20 times the file's size and aborts under `ulimit -v`.
    lines = pl.read_csv(
        data or b"\n", has_header=False, separator="\0", quote_char=None, schema={"text": pl.String}
    )
    return lines.fill_null("").with_row_index("line", 1)


def _ends_within_a_number(data: bytes) -> bool:
    """Every line ends in as many decimals, but for an unfinished last one, which has fewer."""
    *earlier, last = data[-100_000:].split(b"\n")[-200:]
    decimals = [len(found[1]) if (found := DECIMALS.search(line[-40:])) else 0 for line in earlier]
    if len(earlier) <= FIXED_LINES or len(set(decimals[1:])) > 1 or not decimals[-1]:
        return False
    found = DECIMALS.search(last[-40:])
    return (
        bool(last.strip())
        and last[-1] in b"0123456789.-"
        and (not found or len(found[1]) < decimals[-1])
    )


def statements(source: Source, record_end: bytes = b"\n") -> pl.DataFrame:
    """The lines without their comments and margins, and without those that are then empty."""
    lines = numbered_lines(source, record_end)
    if b"#" in source.data:
        lines = lines.with_columns(TEXT.str.replace("#.*", ""))
    return lines.with_columns(TEXT.str.strip_chars()).filter(TEXT != "")


def below_the_title(lines: pl.DataFrame, pattern: str) -> pl.DataFrame:
    """From the first line that matches, if that is among the first few."""
    return lines.slice(lines.head(10)["text"].str.contains(pattern).arg_max() or 0)


def is_unfinished(source: Source, line: int) -> bool:
    return line > source.whole_lines


def refuse(
    source: Source,
    rows: pl.DataFrame,
    wrong: pl.Expr | pl.Series,
    problem: str | Callable[[int], str],
) -> pl.DataFrame:
    """Names the first wrong row's line. If that is the unfinished last one, it is dropped."""
    found = rows.select(wrong).to_series().arg_true()
    if found.is_empty():
        return rows
    row = found[0]
    line = rows["line"][row]
    if len(rows) > 1 and is_unfinished(source, line):
        source.note(CUT_OFF)
        return rows.head(row)
    raise source.error(problem if isinstance(problem, str) else problem(row), line)


def fields(source: Source, lines: pl.DataFrame, pattern: str, form: str) -> pl.DataFrame:
    """A column for each named group of the pattern, which every line must match."""
    rows = lines.with_columns(TEXT.str.extract_groups(f"(?i-u)^{pattern}$").alias("groups"))
    rows = rows.unnest("groups")
    unmatched = pl.all_horizontal(pl.exclude("line", "text").is_null())
    return refuse(source, rows, unmatched, lambda row: f"{rows['text'][row]!r:.80} is not {form}")


def within(source: Source, rows: pl.DataFrame, values: Floats, limit: float, what: str) -> Floats:
    """Values, one or more for each row, once it is sure that none is absurd."""
    if len(beyond := np.argwhere(np.abs(values) > limit)):
        problem = f"{what} of {values[tuple(beyond[0])]:g} is beyond the limit of ±{limit:g}"
        raise source.error(problem, rows["line"][int(beyond[0, 0])])
    return values


def metres(source: Source, rows: pl.DataFrame, *columns: str) -> Floats:
    """Columns that hold a NUMBER, or else nothing for 0."""
    values = rows.select(pl.col(columns).cast(pl.Float64).fill_null(0)).to_numpy()
    return within(source, rows, values, MAX_COORDINATE_M, "a coordinate")


def nanoseconds(source: Source, rows: pl.DataFrame, column: str = "time") -> Ints:
    seconds = rows[column].cast(pl.Float64).to_numpy()
    return seconds_to_ns(within(source, rows, seconds, MAX_TIME_S, "a time"))


def numbered(names: pl.Series) -> tuple[list[str], Ints]:
    """The distinct names, and each row's place among them."""
    distinct = names.unique(maintain_order=True).drop_nulls().to_list()
    places = names.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
    return distinct, places.to_numpy()
