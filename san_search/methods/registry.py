"""The methods, by the names that users give them."""

import inspect
import pkgutil
import re
import sys
from pathlib import Path

import torch
from torch import nn

from san_search.data.examples import Examples
from san_search.errors import InputError, unknown
from san_search.methods import baselines
from san_search.methods.asp import AspMtl
from san_search.methods.base import Method, Shape
from san_search.methods.committee import Committee
from san_search.methods.custom import CustomMethod
from san_search.methods.linear import Linear
from san_search.methods.man import ManL2, ManNll
from san_search.methods.ridge import Ridge
from san_search.methods.san import San
from san_search.methods.ups import UpsMtl, UpsMtlPlus
from san_search.settings import Settings

METHODS: dict[str, type[Method]] = {
    "san": San,
    "linear": Linear,
    "ridge": Ridge,
    "man-nll": ManNll,
    "man-l2": ManL2,
    "ups-mtl": UpsMtl,
    "ups-mtl-plus": UpsMtlPlus,
    "lstm": baselines.SingleTask,
    "fs-mtl": baselines.FullyShared,
    "sp-mtl": baselines.SharedPrivate,
    "asp-mtl": AspMtl,
    "mt-cnn": baselines.MtCnn,
    "mt-dnn": baselines.MtDnn,
}


def is_custom(name: str) -> bool:
    return bool(re.fullmatch(r"\w+(\.\w+)*:\w+", name))


def method_class(name: str) -> type[Method]:
    """A user's own is imported, if need be from the working folder."""
    if name in METHODS:
        return METHODS[name]
    if not is_custom(name):
        raise InputError(unknown("method", name, METHODS))
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"cannot import the method {name}: {type(error).__name__}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, CustomMethod)) or inspect.isabstract(found):
        raise InputError(f"{name} must be a subclass of san_search.CustomMethod with make_network and loss")
    return found


def trained_by(settings: Settings) -> type[Method]:
    if settings["method"] == "san" and (settings.get("members", 1) > 1 or settings.get("linear_share")):
        return Committee
    return method_class(settings["method"])


def weightless_network(examples: Examples, settings: Settings) -> nn.Module:
    """The network with its shapes and without its memory."""
    with torch.device("meta"):
        return trained_by(settings).build_network(Shape.of(examples), settings)


def source_of(name: str) -> Path:
    """The file or the top-level package that holds a user's method, which other machines need a copy of."""
    method_class(name)
    top = sys.modules[re.split("[.:]", name)[0]]
    return Path(next(iter(getattr(top, "__path__", [top.__file__]))) or "")


def check_allowed(name: str, source: object, advice: str) -> None:
    """A stored file may name any module, and importing one runs it. So the user must have imported it first."""
    if is_custom(name) and name.partition(":")[0] not in sys.modules:
        raise InputError(f"{source} needs the method {name}, which is not imported unasked; {advice}")
