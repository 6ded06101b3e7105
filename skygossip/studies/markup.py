"""Tables of text in Markdown and LaTeX, in which a name stays text whatever it holds."""

import re

from skygossip.studies.digest import Table

LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's end, these two would be read as its options.
        "[": "{[}",
        "*": "{*}",
        "]": "{]}",
        "`": "{`}",
        "±": r"$\pm$",
        "−": "$-$",
        "×": r"$\times$",
        "\N{EN DASH}": "--",
    }
    | {"α": r"$\alpha$", "β": r"$\beta$", "γ": r"$\gamma$", "λ": r"$\lambda$"}
)


def one_line(text: str) -> str:
    """Without line ends, or the control characters that a terminal would obey."""
    return "".join(mark if mark.isprintable() else " " for mark in text)


def aligned(table: Table) -> str:
    """For a terminal."""
    rows = [list(map(one_line, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [str.ljust] * table.names + [str.rjust] * (len(widths) - table.names)
    lines = (
        "  ".join(side(cell, width) for side, cell, width in zip(sides, row, widths, strict=True))
        for row in rows
    )
    return "\n".join([one_line(table.caption), *map(str.rstrip, lines)])


def markdown(table: Table, kind: str = "Study ") -> str:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(cell))

    rule = ["---"] * table.names + ["--:"] * (len(table.header) - table.names)
    header, *rows = (" | ".join(map(text, row)) for row in (table.header, *table.rows))
    lines = [f"| {row} |\n" for row in (header, " | ".join(rule), *rows)]
    return f"{kind}{text(table.caption)}\n\n{''.join(lines)}"


def latex(table: Table) -> str:
    """It needs the packages booktabs and graphicx, and shrinks if it is wider than the page."""

    def text(cell: str) -> str:
        return one_line(cell).translate(LATEX)

    columns = "l" * table.names + "r" * (len(table.header) - table.names)
    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in (table.header, *table.rows))
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{Study {text(table.caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
