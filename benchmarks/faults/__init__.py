"""Searches under seeded faults at random moments, and the checks that they lost nothing. Needs root and iproute2."""
