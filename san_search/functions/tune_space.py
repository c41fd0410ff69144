"""A `param_space` of Ray Tune as one of our spaces."""

import random
import sys
from collections.abc import Mapping
from typing import Any

from san_search.functions.distributions import around, fractions, multiples, normal_note, whole_numbers
from san_search.record.dimensions import decode, encode, is_number
from san_search.support.errors import InputError

#: The function of `tune.sample_from` is called this often. If it gives few values, they are its choices.
DRAWS, MOST_CHOICES = 1000, 32
#: A constant that JSON would change, such as a tuple, is stored as a dict with its Python literal under this key.
LITERAL = "$literal"
_ABSENT = object()


def translate(given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]] | None:
    """Translate a whole `param_space`, or one that stands under our key `space`. Its constants become settings."""
    is_inside = isinstance(given.get("space"), Mapping)
    if not _is_varied(space := given["space"] if is_inside else given):
        return None
    found = _Translation(is_inside)
    constants = found.constants(space, "")
    settings = constants | (given.get("settings") or {} if is_inside else {})
    translated = {**(given if is_inside else {}), "space": found.dimensions, "settings": settings}
    return translated, normal_note(found.normal) + found.notes


def as_given(setting: Any) -> Any:
    """Return a stored setting with the constants that it stands for."""
    if isinstance(setting, dict):
        return decode(setting[LITERAL]) if LITERAL in setting else {key: as_given(it) for key, it in setting.items()}
    return list(map(as_given, setting)) if isinstance(setting, list) else setting


def _is_domain(value: Any) -> bool:
    sample = sys.modules.get("ray.tune.search.sample")
    is_grid = isinstance(value, Mapping) and list(value) == ["grid_search"]
    return is_grid or bool(sample and isinstance(value, sample.Domain))


def _is_varied(value: Any) -> bool:
    inner = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return _is_domain(value) or any(map(_is_varied, inner))


class _Translation:
    def __init__(self, may_have_ours: bool) -> None:
        self._may_have_ours = may_have_ours
        self.dimensions: dict[str, Any] = {}
        self.normal: list[str] = []
        self.notes: list[str] = []

    def constants(self, value: Any, name: str) -> Any:
        """Take the hyperparameters out of a value, under their dotted names, and return what is left."""
        prefix = f"{name}." if name else ""
        is_ours = isinstance(value, Mapping) and name and ("choices" in value or {"low", "high"} <= value.keys())
        is_ours = is_ours and self._may_have_ours
        if name == "seed" and _is_domain(value):
            self.notes.append("seed is not searched; the best trials are repeated on new seeds")
            found = self._dimension(name, value)
            return found["choices"][0] if "choices" in found else max(int(found["low"]), 0)
        has_other_keys = isinstance(value, Mapping) and not all(isinstance(key, str) for key in value)
        if (has_other_keys or isinstance(value, tuple)) and not _is_varied(value) and (text := encode(value)):
            return {LITERAL: text}
        if has_other_keys and _is_varied(value):
            raise InputError(f"{name or 'it'}: a dict that holds a distribution needs texts as its keys")
        if _is_domain(value) or is_ours:
            self.dimensions[name] = value if is_ours else self._dimension(name, value)
            return _ABSENT
        if isinstance(value, Mapping):
            inner = {key: self.constants(it, f"{prefix}{key}") for key, it in value.items()}
            return {key: it for key, it in inner.items() if it is not _ABSENT}
        if isinstance(value, list | tuple):
            items = [self.constants(it, f"{prefix}{at}") for at, it in enumerate(value)]
            return [None if it is _ABSENT else it for it in items]
        return value

    def _dimension(self, name: str, domain: Any) -> dict[str, Any]:
        if isinstance(domain, Mapping):
            return {"choices": list(domain["grid_search"])}
        from ray.tune.search import sample

        if isinstance(domain, sample.Categorical):
            if _is_varied(domain.categories):
                raise InputError(f"{name}: a choice holds a distribution; make that a hyperparameter with `when`")
            return {"choices": domain.categories}
        if isinstance(domain, sample.Function):
            return self._sampled(name, domain)
        sampler, step = domain.get_sampler(), None
        if isinstance(sampler, sample.Quantized):
            sampler, step = sampler.get_sampler(), sampler.q
        log, low, high = isinstance(sampler, sample.LogUniform), domain.lower, domain.upper
        if isinstance(sampler, sample.Normal):
            low, high = around(sampler.mean, sampler.sd)
            self.normal.append(name)
        if isinstance(domain, sample.Integer):
            # Tune leaves out the upper bound, unless the step is above 1.
            return multiples(low, high, int(step), log) if step and step > 1 else whole_numbers(low, high - 1, log)
        return multiples(low, high, float(step), log) if step else fractions(low, high, log)

    def _sampled(self, name: str, domain: Any) -> dict[str, Any]:
        """Find the values that a function gives. The draws are seeded, so that the search can be resumed."""
        import numpy as np

        states = random.getstate(), np.random.get_state()
        random.seed(0)
        np.random.seed(0)
        try:
            drawn = [domain.sample({}) for _ in range(DRAWS)]
        except Exception:
            raise InputError(f"{name}: sample_from reads other values; compute it in your function instead") from None
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
        values = list({repr(it): it.item() if isinstance(it, np.generic) else it for it in drawn}.values())
        if len(values) <= MOST_CHOICES or not all(map(is_number, values)):
            return {"choices": sorted(values) if all(map(is_number, values)) else values[:MOST_CHOICES]}
        low, high = min(values), max(values)
        log = low > 0 and float(np.median(drawn)) < ((low * high) ** 0.5 + (low + high) / 2) / 2
        self.notes.append(f"{name} is searched from {low:.3g} to {high:.3g}, which is what its function gave")
        return (whole_numbers if all(isinstance(it, int) for it in values) else fractions)(low, high, log)
