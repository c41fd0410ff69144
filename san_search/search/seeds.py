"""The seeds of repeated trainings."""

from san_search.settings import Settings


def repeat_seeds(settings: Settings, repeat: int) -> Settings:
    """A new seed, and a new dev part where there is one. Every training of the repeat, counted from 1, shares them."""
    keys = [key for key in ("seed", "dev_seed") if isinstance(settings.get(key), int)]
    return {key: (settings[key] + repeat) % 2**32 for key in keys}
