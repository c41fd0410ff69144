"""Network parts, and the kernels that make them fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _Kernels:
    """Stands in for that module, and loads numba at its first use. A GPU and a small prediction need neither."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, getattr(import_module(f"{__name__}.kernels"), name))


if not TYPE_CHECKING:
    kernels = _Kernels()
