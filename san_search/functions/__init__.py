"""Searching the user's own training function."""
