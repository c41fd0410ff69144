"""Intervals, importances and verdicts, as numbers."""
