"""The pairs of hyperparameters that a user asks a sweep to vary together."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from san_search.support.errors import InputError, unknown

#: Each pair is two names, or one text such as `lambda_adv,gamma`.
Pairs = str | Iterable[str | Sequence[str]]
#: The most points that the grid of one pair may have.
MOST_POINTS = 150


def split_pairs(given: Any) -> list[list[str]]:
    if given is None or isinstance(given, str):
        given = [] if given is None else [given]
    if not isinstance(given, list | tuple):
        raise InputError("pairs must be a list, as in [[lambda_adv, gamma]]")
    if len(given) == 2 and all(isinstance(it, str) and "," not in it for it in given):
        given = [given]
    pairs = []
    for pair in given:
        parts = pair if isinstance(pair, list | tuple) else str(pair).split(",")
        if len(keys := [str(key).strip() for key in parts]) != 2 or not all(keys):
            raise InputError(f"the pair {','.join(keys)} must name two hyperparameters, as in --pair lambda_adv,gamma")
        if "," in "".join(keys):
            raise InputError(f"the names in a pair cannot hold a comma; rename {max(keys, key=lambda it: ',' in it)}")
        pairs.append(keys)
    return pairs


def named_pairs(given: Any, known: Collection[str], setting_name: Callable[[Any], str]) -> list[list[str]]:
    """Return the pairs, with each name as the space has it."""
    pairs = [list(map(setting_name, pair)) for pair in split_pairs(given)]
    for first, second in pairs:
        if missing := [key for key in (first, second) if key not in known]:
            raise InputError(f"the pair {first},{second}: {unknown('hyperparameter', missing[0], known)}")
        if first == second:
            raise InputError(f"the pair {first},{second} must name two different hyperparameters")
    return pairs
