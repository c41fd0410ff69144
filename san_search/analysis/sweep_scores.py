"""Former home of these names, until their importers have moved."""

from san_search.analysis.sensitivity import repeats_begun, tolerance_of
from san_search.reports.advice import advised_findings as findings

__all__ = ["findings", "repeats_begun", "tolerance_of"]
