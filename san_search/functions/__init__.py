"""Calling the user's own training function."""
