"""A record in words, plots and pages."""
