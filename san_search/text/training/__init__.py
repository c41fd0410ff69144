"""The training loop, its state as bytes, and the choice of epoch."""
