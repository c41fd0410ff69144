"""Training a text classifier."""
