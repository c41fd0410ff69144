"""One file per method: its settings, its network, its step."""
