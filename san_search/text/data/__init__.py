"""Reading of data, its split into train, dev and test, and the features that a model gets from it."""
