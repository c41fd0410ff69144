"""Regret against cost: our search and its peers on recorded learning curves. See docs/search-quality.md."""
