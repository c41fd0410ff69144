"""What to train next: spaces, the sampler, pruning, and the plans of a search and a sweep."""
