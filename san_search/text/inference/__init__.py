"""A saved model and its predictions."""
