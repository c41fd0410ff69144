"""The metrics in a line that a program has printed."""

import json
import re
from contextlib import suppress
from typing import Any

from san_search.functions.worker.metrics import flat

_NUMBER = r"[-+]?(?:(?:[1-9]\d{,2}(?:,\d{3})+\.\d+|\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
#: A pair stands apart from the words around it, so that `--loss=1`, `loss=1.2.3` and `loss=0,5` are none.
_PAIR = re.compile(rf"(?<![^\s,;|:(\[])(\w[\w./@-]{{,99}}) ?= ?({_NUMBER})(?!,\d)(?=\.?(?:[\s,;|)\]%]|$))", re.I)
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
#: A progress bar repeats its last metrics, or shows those of one batch.
_BAR = re.compile(r"\d%\||\[[\d:]+[<,].*(/s|s/\w+)[],]")
#: A program that prints its arguments shows a setting, even if that has the metric's name.
_ARGUMENTS = "Namespace("


def metrics_in(line: str, label: str) -> dict[str, Any]:
    """Return the numbers in a JSON object that ends the line, or else its pairs of the form `name=number`."""
    line = _COLOUR.sub("", line).strip()
    if line.endswith("}"):
        with suppress(ValueError, RecursionError):
            given = flat(json.loads(line[max(line.find("{"), 0) :]), label)
            return {name: it for name, it in given.items() if isinstance(it, int | float)}
    if "=" not in line or _BAR.search(line) or _ARGUMENTS in line:
        return {}
    return {name: float(number.replace(",", "")) for name, number in _PAIR.findall(line)}
