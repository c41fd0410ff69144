"""The papers' tables, run as Ray trials and set beside the published figures."""
