"""Finds the settings that have no effect, from the conditions that each one declares."""

from collections.abc import Mapping
from typing import Any

from san_search.text.data.idle import RowFacts
from san_search.text.training.settings import rules


def idle_settings(settings: Mapping[str, Any], rows: RowFacts) -> dict[str, str]:
    """Return the method's settings that have no effect, each with a reason that can follow the word "because".

    `settings` must name the method, and may lack any other setting. One counts as idle only if it is so whatever the
    missing ones turn out to be.
    """
    reasons = {
        key: [idle.reason for idle in rule.idle if idle.holds(settings, rows)]
        for key, rule in rules(settings["method"]).items()
    }
    return {key: found[0] for key, found in reasons.items() if found}
