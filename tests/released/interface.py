"""The public interface as plain data, in the form in which `interface.json` keeps that of release 0.1.0."""

import inspect

from typer.main import get_command

import san_search
from san_search.cli import app

#: Of `CustomMethod`, only these are public.
CUSTOM_METHOD = ("make_network", "loss")


def signatures():
    """Each public function's and method's parameters, in order, as [name, kind, default]."""
    found = {}
    for name in san_search.__all__:
        member = getattr(san_search, name)
        if not inspect.isclass(member):
            found[name] = member
        elif member is san_search.CustomMethod:
            found |= {f"{name}.{each}": getattr(member, each) for each in CUSTOM_METHOD}
        else:
            functions = inspect.getmembers(member, inspect.isfunction)
            found |= {f"{name}.{key}": it for key, it in functions if key == "__init__" or not key.startswith("_")}
    return {
        name: [
            [it.name, it.kind.name, "required" if it.default is it.empty else repr(it.default)]
            for it in inspect.signature(function).parameters.values()
        ]
        for name, function in found.items()
    }


def commands(command=None, name="san-search"):
    """Each command's arguments, in order, and its flags, each with whether it is required and takes a value."""
    command = command or get_command(app)
    found = {name: {"arguments": [], "flags": {}}}
    for each in command.params:
        if each.param_type_name == "argument":
            found[name]["arguments"].append(each.required)
        else:
            facts = {"required": each.required, "takes_value": not each.is_flag, "repeats": each.multiple}
            found[name]["flags"] |= dict.fromkeys([*each.opts, *each.secondary_opts], facts)
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found


def keys(value, path=""):
    """The path of every key in a JSON value. All the items of a list count as one."""
    if isinstance(value, dict):
        return {each for key, inner in value.items() for each in (f"{path}.{key}", *keys(inner, f"{path}.{key}"))}
    return {each for inner in value for each in keys(inner, f"{path}[]")} if isinstance(value, list) else set()
