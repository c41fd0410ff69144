"""Detection of labels that are measurements, such as scores or prices, and not classes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from san_search.text.data.headings import heading_words

#: Up to this many different numbers are classes, whatever they look like.
_FEW_VALUES = 10
#: Up to this many steps of a half are a rating scale.
_FEW_HALVES = 21
#: Whole numbers are measurements if there are more than this many, and they lie far apart and often occur only once.
_MANY_WHOLE, _SHARE_SEEN_ONCE = 20, 0.2
#: More than `_MANY_WHOLE` numbers are measurements under a heading with such a word, unless another one names a class.
_MEASURE = re.compile(
    r"(?:price|cost|amount|fee|salary|salaries|wage|income|revenue|sale|rent|budget|usd|eur|gbp|dollar|euro|cent|score"
    r"|rating|point|percent|percentage|pct|age|count|quantity|qty|total|vote|upvote|like|view|retweet|duration|second"
    r"|minute|hour|day|length|weight|height|distance|temperature|preis|prix|precio|betrag)s?"
)
_CLASS = re.compile(r"id|idx|index|code|label|class|intent|category|type|group|bucket|bin|band|tier")
_CURRENCY = r"(?:[a-z]{0,2}¤|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|pln|zł|kr\.?|rs\.?)"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+−]?)(?P<before>{_CURRENCY})? ?(?P<inner>[-−]?)"
    r"(?P<whole>\d{1,3}(?P<by>[,.' ])\d{3}(?:(?P=by)\d{3})*|\d*)"
    r"(?:[.,](?P<fraction>\d+))?(?P<power>e[-+]?\d{1,2})?"
    rf" ?(?:(?P<after>{_CURRENCY})|(?P<unit>%|/ ?\d+|°?[a-z]{{1,7}}))?"
)


@dataclass(frozen=True)
class _Amount:
    value: float
    whole: str
    fraction: str
    is_money: bool
    unit: str


def measurement_problem(labels: Sequence[object], rows: Sequence[int], heading: str = "") -> str | None:
    """Return a complaint if the labels look like measurements. `rows` counts the rows of each label."""
    amounts = {at: amount for at, label in enumerate(labels) if rows[at] and (amount := _amount(str(label)))}
    counts = [rows[at] for at in amounts]
    if len(amounts) <= _FEW_VALUES or sum(counts) < 0.8 * sum(rows):
        return None
    if not ((len(amounts) > _MANY_WHOLE and _names_measure(heading)) or _are_measured([*amounts.values()], counts)):
        return None
    order = sorted(amounts, key=lambda at: amounts[at].value)
    some = ", ".join(repr(str(labels[order[at]])) for at in (1, len(order) // 2, -2))
    return (
        f"the labels look like measurements, not classes: they are {len(amounts):,} different numbers, such as {some}. "
        "san-search trains classifiers, so sort the numbers into a few classes, or choose another column with --label"
    )


def is_amount(label: str) -> bool:
    """Return whether a label is one number, perhaps with a decimal comma or a unit."""
    return _amount(label) is not None


def _names_measure(heading: str) -> bool:
    words = heading_words(heading)
    return any(map(_MEASURE.fullmatch, words)) and not any(map(_CLASS.fullmatch, words))


def _amount(label: str) -> _Amount | None:
    written = unicodedata.normalize("NFKC", label).casefold().strip()
    match = _AMOUNT.fullmatch("".join("¤" if unicodedata.category(it) == "Sc" else it for it in written))
    if not match or not (match["whole"] or match["fraction"]):
        return None
    whole, fraction = re.sub(r"\D", "", match["whole"]), match["fraction"] or ""
    if match["by"] and not fraction and len(match["whole"].split(match["by"])) == 2:
        # In `1.234` and `0,125`, the mark may well be a decimal one.
        whole, fraction = match["whole"].split(match["by"])
    value = float(f"{whole or 0}.{fraction or 0}{match['power'] or ''}")
    is_negative = match["sign"] in ("-", "−") or bool(match["inner"])
    is_money = bool(match["before"] or match["after"])
    return _Amount(-value if is_negative else value, whole, fraction, is_money, match["unit"] or "")


def _are_measured(amounts: list[_Amount], counts: list[int]) -> bool:
    values = [amount.value for amount in amounts]
    if any(amount.is_money or amount.unit == "%" for amount in amounts):
        return True
    if len({amount.unit for amount in amounts} - {""}) > 2 or _are_codes(amounts):
        return False
    if 10 * sum(not value.is_integer() for value in values) <= len(values):
        lie_apart = max(values) - min(values) > 2 * len(values)
        return len(values) > _MANY_WHOLE and lie_apart and counts.count(1) > _SHARE_SEEN_ONCE * sum(counts)
    return len(values) > _FEW_HALVES or not all((2 * value).is_integer() for value in values)


def _are_codes(amounts: list[_Amount]) -> bool:
    """Return whether the numbers are codes, with leading zeros (`038.9`) or numbered sections (1.1, 1.2, 2.1)."""
    if any(len(amount.whole) > 1 and amount.whole.startswith("0") for amount in amounts):
        return True
    sections: dict[str, set[int]] = defaultdict(set)
    for amount in amounts:
        sections[amount.whole].add(int(amount.fraction or 0))
    if "0" in sections or any(amount.value < 0 for amount in amounts):
        return False
    if all(items == set(range(1, len(items) + 1)) for items in sections.values()):
        return True
    # A few codes may be missing where 1.1 stands beside 1.10, which no two measurements do.
    written = {(amount.whole, amount.fraction) for amount in amounts}
    has_tenth = any((whole, "1") in written for whole, fraction in written if fraction == "10")
    return has_tenth and not any(fraction.startswith("0") for _, fraction in written)
