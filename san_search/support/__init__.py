"""What every package may use: files, errors, progress, settings and the private names of libraries."""
