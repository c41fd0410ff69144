"""Files to rows, rows to splits, splits to features."""
