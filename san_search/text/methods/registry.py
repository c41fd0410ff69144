"""The methods, by the names that users give them."""

import inspect

import torch
from torch import nn

from san_search.support import user_code
from san_search.support.errors import InputError, unknown
from san_search.support.settings import Settings
from san_search.text.data.examples import Examples
from san_search.text.data.target import Target
from san_search.text.methods import baselines
from san_search.text.methods.asp import AspMtl
from san_search.text.methods.base import Method, Shape
from san_search.text.methods.committee import Committee
from san_search.text.methods.custom import CustomMethod
from san_search.text.methods.fine_tuning import FineTuning
from san_search.text.methods.linear import Linear
from san_search.text.methods.man import ManL2, ManNll
from san_search.text.methods.plain import Plain
from san_search.text.methods.ridge import Ridge
from san_search.text.methods.san import San
from san_search.text.methods.ups import UpsMtl, UpsMtlPlus

METHODS: dict[str, type[Method]] = {
    "san": San,
    "linear": Linear,
    "ridge": Ridge,
    "plain": Plain,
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


def method_class(name: str) -> type[Method]:
    """Return the method of this name. A user's own is imported, if need be from the working folder."""
    if name in METHODS:
        return METHODS[name]
    if not user_code.is_name(name):
        raise InputError(unknown("method", name, METHODS))
    found = user_code.resolve(name, "method")
    if not (isinstance(found, type) and issubclass(found, CustomMethod)) or inspect.isabstract(found):
        raise InputError(f"{name} must be a subclass of san_search.CustomMethod with make_network and loss")
    return found


def check_target(name: str, target: Target) -> None:
    if target.several and not method_class(name).SEVERAL_LABELS:
        able = ", ".join(name for name, each in METHODS.items() if each.SEVERAL_LABELS)
        raise InputError(f"the data has several labels to a row, which {name} cannot learn; the methods {able} can")


def trained_by(settings: Settings) -> type[Method]:
    if settings.get("tuned_layers"):
        return FineTuning.around(method_class(settings["method"]))
    if settings["method"] == "san" and (settings.get("members", 1) > 1 or settings.get("linear_share")):
        return Committee
    return method_class(settings["method"])


def weightless_network(examples: Examples, settings: Settings) -> nn.Module:
    """Build the network on the meta device, where it has shapes and takes no memory."""
    with torch.device("meta"):
        return trained_by(settings).build_network(Shape.of(examples), settings)


def check_allowed(name: str, source: object, advice: str) -> None:
    """Refuse a stored method that the user has not imported. A file may name any module, and importing runs it."""
    if user_code.is_name(name) and not user_code.is_loaded(name):
        raise InputError(f"{source} needs the method {name}, which is not imported unasked; {advice}")
