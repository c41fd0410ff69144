"""The 95% interval of a share, such as an accuracy."""

import math
from statistics import NormalDist
from typing import TypedDict


class Bounds(TypedDict):
    low: float
    high: float


def wilson(share: float, rows: float) -> Bounds:
    """Wilson's interval, which keeps a width at 0 and at 1. `rows` need not be a whole number."""
    share, weight = float(share), NormalDist().inv_cdf(0.975) ** 2 / float(rows)
    centre, margin = share + weight / 2, math.sqrt(weight * (share * (1 - share) + weight / 4))
    low, high = (centre - margin) / (1 + weight), (centre + margin) / (1 + weight)
    return {"low": min(max(low, 0.0), share), "high": max(min(high, 1.0), share)}
