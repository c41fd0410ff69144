"""The epoch loop, validation, scores, checkpoints and blends."""
