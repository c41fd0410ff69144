"""A table as LaTeX and as CSV. Names from users' files stay text in both."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from san_search.reports.words import plain
from san_search.support.nesting import flattened

GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "–": "--"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
LATEX |= {letter: rf"$\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστφχψω", GREEK.split(), strict=True)}
LATEX |= {sign: "\\" + sign for sign in "&%$#_{}"}
#: Scales a table down to the width of the text, if it is wider and the document loads graphicx.
SHRINK = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
#: LaTeX gets this many rows of a table, which fit on a page, and wraps a column whose cells are longer than this.
MOST_ROWS, LONGEST_CELL = 40, 36


@dataclass(frozen=True)
class Table:
    caption: str
    #: The headings and then the rows, as people read them.
    lines: Sequence[Sequence[object]]
    #: The same for programs, with whole numbers in the units of the JSON. Nested keys are joined by dots.
    records: Sequence[Mapping[str, Any]]

    def latex(self, label: str = "") -> str:
        """Return a float that needs no package."""
        lines = [list(map(plain, line)) for line in self.lines[: MOST_ROWS + 1]]
        headings, *rows = (" & ".join(map(_escape, line)) + r" \\" for line in lines)
        kinds = "".join(_alignment(column[1:]) for column in zip(*lines, strict=True))
        rest = len(self.lines) - len(lines)
        caption = _escape(self.caption + (f" The other {rest:,} rows are left out." if rest else ""))
        tabular = [rf"\sbox0{{\begin{{tabular}}{{{kinds}}}", r"\hline", headings, r"\hline", *rows, r"\hline"]
        tabular += [r"\end{tabular}}", SHRINK, r"\usebox0", rf"\caption{{{caption}}}"]
        tabular += [rf"\label{{tab:{label}}}"] if label else []
        return "\n".join(
            [r"\begin{table}", r"\centering\small\setlength{\tabcolsep}{4pt}", *tabular, r"\end{table}", ""]
        )

    def csv(self) -> str:
        import pyarrow as pa

        from san_search.support.writers import write_csv

        records = [flattened(it, lambda _: True) for it in self.records]
        names = list(dict.fromkeys(name for it in records for name in it))
        # A group that is null in one record has its own columns in the others.
        names = [
            name
            for name in names
            if not any(other.startswith(f"{name}.") for other in names)
            or any(it.get(name) is not None for it in records)
        ]
        columns = [[it.get(name) for it in records] for name in names]
        write_csv(file := io.BytesIO(), pa.schema((name, pa.string()) for name in names), [columns])
        return file.getvalue().decode()


def _alignment(cells: Sequence[str]) -> str:
    if max(map(len, cells), default=0) > LONGEST_CELL:
        return r"p{0.4\linewidth}"
    return "r" if all(re.match(r"[-+(–]?\d|–?$|base$", cell) for cell in cells) else "l"


def _escape(text: str) -> str:
    """Escape a text, and set the sign of a negative number as a minus."""
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", plain(text).translate(str.maketrans(LATEX)))
