"""Settings that were tuned for one built-in corpus. They stand in that benchmark's file in `search_spaces/`."""

from functools import cache
from importlib import resources

import yaml

from san_search.support.settings import Settings
from san_search.text.data import demo
from san_search.text.data.corpus import Corpus
from san_search.text.methods.custom import CustomMethod
from san_search.text.methods.registry import method_class

#: The shipped file of each built-in corpus.
BENCHMARK_FILES = {"amazon": "amazon.yaml", "fdu-mtl": "fdu-mtl.yaml", demo.NAME: "demo.yaml"}
#: Stands in those files for every method of a user's own.
CUSTOM = "custom"


@cache
def tuned_in(file: str) -> dict[str, dict[str, Settings]]:
    """Return a shipped file's `tuned` key, which holds settings by method and preset."""
    return yaml.safe_load(resources.files("search_spaces").joinpath(file).read_bytes())["tuned"]


def tuned_settings(method: str, preset: str, corpus: Corpus) -> Settings:
    """Return what a benchmark changes in a preset. A user's data gets nothing, and their method keeps its defaults."""
    if corpus.name not in BENCHMARK_FILES:
        return {}
    found = method_class(method)
    name, own = (CUSTOM, found.SETTINGS) if issubclass(found, CustomMethod) else (method, {})
    values = tuned_in(BENCHMARK_FILES[corpus.name]).get(name, {}).get(preset, {})
    return {key: value for key, value in values.items() if key not in own}
