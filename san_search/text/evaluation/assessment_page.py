"""An assessment as HTML, which needs no network and runs no script.

Its plots are tables and SVG that the browser lays out, so their text keeps its size at any width and in any script.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
from markupsafe import Markup

from san_search.reports.pages import page_bytes, templates
from san_search.text.evaluation.assessment import THRESHOLDS, Assessment, Mistake, weakest_classes

#: The confusion plot shows this many classes at most. Its columns have numbers where names would need more characters.
MOST_CLASSES, HEADING_CHARACTERS = 16, 48


@dataclass(frozen=True)
class ConfusionRow:
    """One true class in the confusion plot."""

    label: str
    rows: int
    #: Its rows by the shown class that they were taken for, and then those that were taken for any other.
    counts: list[int]


def section(
    found: Assessment, mislabelled: Sequence[Mistake] | None = None, checked: int = 0, with_texts: bool = True
) -> Markup:
    """Render a `<section>` with its own styles and headings from `<h2>` down, for a page that includes head.html."""
    lines, taken_for = confusion_rows(found), {str(it["label"]): it for it in reversed(found["confusions"])}
    lowest = min(point["accuracy"] for point in found["coverage"])
    html = _template("assessment.html").render(
        found=found,
        with_texts=with_texts,
        mislabelled=mislabelled,
        checked=checked or found["rows"],
        lines=lines,
        partial=len(lines) < len(found["per_class"]),
        numbered=len(lines) * max((len(it.label) for it in lines), default=0) > HEADING_CHARACTERS,
        weakest=weakest_classes(found),
        taken_for=taken_for,
        thresholds=[point for point in found["coverage"] if point["confidence"] in THRESHOLDS],
        # The axis begins where its quarters are whole percentages.
        floor=next(floor for floor in (0.96, 0.88, 0.8, 0.6, 0.4, 0.2, 0) if floor <= lowest),
        overconfidence=sum(it["rows"] * it["confidence"] for it in found["reliability"]) / found["rows"]
        - found["accuracy"],
    )
    return Markup(html)


def page(found: Assessment, title: str, model: str, warnings: Sequence[str], notes: Sequence[str]) -> bytes:
    """Render the page of `evaluate`. `warnings` stand above the scores, and `notes` on reading the file below."""
    html = _template("evaluation.html").render(
        summary={"name": title}, model=model, warnings=warnings, notes=notes, section=section(found)
    )
    return page_bytes(html)


def _template(name: str) -> jinja2.Template:
    environment = templates("san_search.text.evaluation")
    environment.filters |= {"percent": "{:.1%}".format, "grouped": "{:,}".format}
    return environment.get_template(name)


def _most_confused(found: Assessment) -> list[str]:
    """Return all classes if they fit, or else those of the commonest confusions, with each pair side by side."""
    if len(found["per_class"]) <= MOST_CLASSES or not found["confusions"]:
        return list(found["per_class"])[:MOST_CLASSES]
    shown: list[str] = []
    for confusion in found["confusions"]:
        pair = [str(confusion["label"]), str(confusion["predicted"])]
        new = [name for name in pair if name not in shown]
        if len(shown) + len(new) > MOST_CLASSES:
            break
        place = next((shown.index(name) + 1 for name in pair if name in shown), len(shown))
        shown[place:place] = new
    return shown


def confusion_rows(found: Assessment) -> list[ConfusionRow]:
    cells = {(str(it["label"]), str(it["predicted"])): it["rows"] for it in found["confusions"]}
    shown, lines = _most_confused(found), []
    for label in shown:
        rows = found["per_class"][label]["rows"]
        cells[label, label] = round(found["per_class"][label]["recall"] * rows)
        counts = [cells.get((label, predicted), 0) for predicted in shown]
        lines.append(ConfusionRow(label, rows, [*counts, rows - sum(counts)]))
    return lines
