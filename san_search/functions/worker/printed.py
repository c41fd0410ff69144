"""The metrics in a line that a program has printed."""

import json
import re
from contextlib import suppress
from typing import Any

from san_search.functions.worker.metrics import flat

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
#: A pair stands apart from the words around it, so that `--loss=1` and `loss=1.2.3` are none.
_PAIR = re.compile(rf"(?<![^\s,;|:(\[])(\w[\w./@-]{{,99}}) ?= ?({_NUMBER})(?=\.?(?:[\s,;|)\]%]|$))", re.I)
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
#: A progress bar repeats its last metrics, or shows those of one batch.
_BAR = re.compile(r"\d%\||\d ?(it/s|s/it)\b|\?it/s")
#: A program that prints its arguments shows a setting, even if that has the metric's name.
_ARGUMENTS = "Namespace("


def metrics_in(line: str, label: str) -> dict[str, Any]:
    """Return the values in a JSON object that ends the line, or else its pairs of the form `name=number`."""
    line = _COLOUR.sub("", line).strip()
    if line.endswith("}"):
        with suppress(ValueError, RecursionError):
            return flat(json.loads(line[max(line.find("{"), 0) :]), label)
    if "=" not in line or _BAR.search(line) or _ARGUMENTS in line:
        return {}
    return {name: float(number) for name, number in _PAIR.findall(line)}
