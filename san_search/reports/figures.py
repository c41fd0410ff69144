"""A plot as a picture file, and the axes that plots share.

Each is as wide as a phone, so that its words are 12 pixels high or more on any screen. That is also a paper's column.
"""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from san_search.analysis.findings import are_numbers
from san_search.reports.views.view import Drawing
from san_search.reports.words import value
from san_search.support.objective import Objective

BLUE, ORANGE, GREY, RED = "#1f5fa8", "#d9690f", "#9aa3ad", "#c0262d"
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.2,
    # Publishers refuse the default, which is Type 3.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "san-search",
}
#: Without these entries, the same plot always gives the same file.
UNDATED: dict[str, Any] = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def picture(draw: Drawing, kind: str = "png") -> bytes:
    with matplotlib.rc_context(STYLE):
        figure, file = Figure((3.6, 2.9), dpi=220, layout="constrained"), io.BytesIO()
        draw(axes := figure.subplots())
        if labels := axes.get_legend_handles_labels()[1]:
            figure.legend(
                loc="outside upper center",
                ncols=3 if sum(map(len, labels)) < 30 else 2 if max(map(len, labels)) < 22 else 1,
            )
            figure.set_figheight(figure.get_figheight() + 0.09 * max(len(labels) - 4, 0))
        figure.savefig(file, format=kind, metadata=UNDATED[kind])
    return file.getvalue()


def along(axes: Axes, name: str, values: Sequence[Any], is_log: bool | None = None) -> Callable[[Any], float]:
    """Set up the horizontal axis for a hyperparameter's values, and return the function that places one on it.

    Numbers get a true scale. Unless `is_log` says which, it is the one on which they lie more evenly.
    """
    axes.set_xlabel(name)
    if not are_numbers(values := list(dict.fromkeys(values))):
        labels = tick_labels(values)
        axes.set_xticks(range(len(values)), labels, rotation=60 if len(" ".join(labels)) > 28 else 0)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return values.index
    positive = sorted(it for it in values if it > 0)
    if positive and min(values) >= 0 and (_lie_evenly_in_logs(positive) if is_log is None else is_log):
        if 0 in values:
            axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(positive[0])))
        else:
            axes.set_xscale("log")
        if positive[-1] < 100 * positive[0]:
            spaced = [float(f"{it:.2g}") for it in np.geomspace(positive[0], positive[-1], 4)]
            axes.set_xticks(values if 2 < len(values) < 7 else spaced)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: _power(tick, positive[-1] >= 1000 * positive[0])))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif all(isinstance(it, int) for it in values):
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return float


def scaled(objective: Objective, scores: Any) -> np.ndarray:
    """Return scores in the unit that people read, with NaN for a missing one."""
    return objective.scale * np.array(scores, float)


def short(setting: Any, most: int = 14) -> str:
    text = value(float(f"{setting:.3g}") if isinstance(setting, float) else setting)
    return text if len(text) <= most else f"…{text[1 - most :]}"


def tick_labels(values: Sequence[Any]) -> list[str]:
    """Shorten the values, unless two of them would then look the same."""
    labels = list(map(short, values))
    return labels if len(set(labels)) == len(labels) else list(map(str, values))


def _lie_evenly_in_logs(ascending: list[float]) -> bool:
    if len(ascending) < 3:
        return ascending[-1] >= 100 * ascending[0]
    in_logs, plain = (np.diff(it).max() / np.ptp(it) for it in (np.log(ascending), ascending))
    return bool(ascending[-1] >= 8 * ascending[0] and in_logs < plain)


def _power(tick: float, as_power: bool) -> str:
    return "10" + str(round(math.log10(tick))).translate(SUPERSCRIPTS) if as_power and tick > 0 else short(float(tick))
