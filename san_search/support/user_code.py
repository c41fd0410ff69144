"""A user's own function or class: its name, how it is imported, and how it reaches other processes."""

import importlib
import importlib.machinery
import io
import linecache
import marshal
import os
import pickle
import pkgutil
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import CodeType
from typing import Any

from san_search.support.errors import InputError
from san_search.support.patching import replaced

#: The functions and classes that were passed as objects, by name. A notebook's function cannot be imported.
_given: dict[str, Any] = {}
#: Workers have their own copy of these modules, even where the user works in a clone.
NEVER_SENT = ("__main__", "__mp_main__", "san_search", "trainables", "search_spaces")


def is_name(text: str) -> bool:
    """Return whether the text has the form `package.module:name`."""
    return bool(re.fullmatch(r"\w+(\.\w+)*:\w+", text))


def name_of(code: Any) -> Any:
    """Register a function or a class, and return the name by which `resolve` finds it. Return anything else as is."""
    if not callable(code):
        return code
    code = _unwrapped(code)
    inner = code.func if isinstance(code, partial) else code
    inner = inner if hasattr(inner, "__name__") else type(inner)
    name = re.sub(r"[^\w.:]", "", f"{inner.__module__}:{inner.__name__}")
    # A partial or an instance must not pass for the function or the class that it was made of.
    name += "" if inner is code else "_object"
    _given[name] = code
    return name


def is_given(name: str) -> bool:
    """Return whether this process has the object without an import."""
    module, _, attribute = name.partition(":")
    return name in _given or hasattr(sys.modules.get(module), attribute)


def is_loaded(name: str) -> bool:
    """Return whether `resolve` would run no module's code."""
    return name in _given or name.partition(":")[0] in sys.modules


def is_importable(name: str) -> bool:
    """Return whether another process would find the same object by this name."""
    module, _, attribute = name.partition(":")
    return module != "__main__" and (
        name not in _given or getattr(sys.modules.get(module), attribute, 0) is _given[name]
    )


def resolve(name: str, what: str, folder: Path | None = None) -> Any:
    """Import the object that `name` names, from `folder`, Python's path or the working folder, in that order.

    `what` says in an error message what kind of object it is.
    """
    if name in _given and not folder:
        return _given[name]
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        # A module that parses its arguments as it is imported must not see ours, nor print into our result.
        with _first_on_path(folder, name), replaced(sys, "argv", [name]), redirect_stdout(sys.stderr):
            return _unwrapped(pkgutil.resolve_name(name))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import the {what} {name}: {type(error).__name__}: {error}") from error


def sources(name: str) -> list[Path]:
    """Return the code that other machines need: the top-level module or package, and the imported ones beside it."""
    module = re.split("[.:]", name)[0]
    top = _top_path(module)
    if module != "__main__" and top and is_installed(top):
        return [top]
    # A script or a notebook is not sent itself, since its functions travel by value.
    homes = {Path.cwd()} if module == "__main__" else set()
    homes |= {top.parent} if top and not is_installed(top) else set()
    imported = (_top_path(each) for each in list(sys.modules) if "." not in each and each not in NEVER_SENT)
    found = {path for path in imported if path and path.parent in homes}
    return sorted(found | {path for path in reached_from(found, homes) if path.parent in homes})


def home_of(name: str) -> Path | None:
    """Return the folder from which the object's module was imported."""
    return top.parent if (top := _top_path(re.split("[.:]", name)[0])) else None


def own_code(name: str) -> list[Path]:
    """Return the object's module or package and those that it imports, also later, unless they are installed ones."""
    top = _top_path(re.split("[.:]", name)[0])
    if top is None or not top.exists():
        return sources(name)
    return [] if is_installed(top) else sorted(reached_from([top], [top.parent, Path.cwd()]))


def reached_from(tops: Iterable[Path], homes: Iterable[Path]) -> set[Path]:
    """Return these modules and packages, and the user's own that an import statement in any of them leads to."""
    found, folders = set(waiting := list(tops)), [str(home) for home in homes]
    while waiting:
        for name in {it for file in files_of([waiting.pop()]).values() for it in _imports(file)} - set(NEVER_SENT):
            spec = importlib.machinery.PathFinder.find_spec(name, [*folders, *sys.path])
            places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
            path = _top_path(name) or next((Path(it).absolute() for it in places if it), None)
            if path and path not in found and path.exists() and not is_installed(path):
                found.add(path)
                waiting.append(path)
    return found


def files_of(tops: Iterable[Path]) -> dict[str, Path]:
    """Return the Python files of these modules and packages, by their paths from the folder that holds each."""
    files = ((top, file) for top in tops for file in (sorted(top.rglob("*.py")) if top.is_dir() else [top]))
    return {file.relative_to(top.parent).as_posix(): file for top, file in files}


def _imports(file: Path) -> set[str]:
    """Return the top-level names that the file imports anywhere. Parsing a large package would take seconds."""
    with suppress(OSError):
        statements = re.findall(r"^[ \t]*(?:from +(\w+)|import +([\w., ]+))", file.read_text(errors="replace"), re.M)
        names = {name for one, several in statements for name in re.findall(r"(?:^|, *)(\w+)", one or several)}
        return names - sys.stdlib_module_names
    return set()


@contextmanager
def forgotten_afterwards() -> Iterator[None]:
    """Forget the user's modules that the block imports, so that another folder's of the same names can be imported."""
    paths, modules, folder = list(sys.path), set(sys.modules), Path.cwd()
    try:
        yield
    finally:
        homes = {folder, *(Path(it).absolute() for it in sys.path if it not in paths)}
        tops = {name: _top_path(name) for name in sys.modules.keys() - modules if "." not in name}
        own = {name for name, top in tops.items() if top and top.parent in homes and not is_installed(top)}
        for name in [it for it in list(sys.modules) if it.partition(".")[0] in own - set(NEVER_SENT)]:
            del sys.modules[name]
        sys.path[:] = [it for it in sys.path if it in paths or is_installed(Path(it))]


def is_installed(path: Path) -> bool:
    """Return whether the path is within Python's own library or an installed package."""
    return "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("stdlib"))


@dataclass(frozen=True)
class UserCode:
    """A function or class on its way to a worker. What can be imported travels by name, and the rest by value.

    It only ever passes from the user's process to their workers, and is never stored.
    """

    name: str
    pickled: bytes
    #: The driver's folder of the module, and its working folder. A worker on another machine may have neither.
    home: Path | None
    working_folder: Path
    #: The folders on the driver's path, to which a notebook may have added its own.
    paths: tuple[str, ...] = ()

    @staticmethod
    def of(name: str, code: Any) -> "UserCode":
        try:
            pickled = _pickled(code)
        except Exception as error:
            advice = "create such objects inside it, or move it into a module"
            raise InputError(f"{name} cannot be sent to a worker ({error}); {advice}") from error
        return UserCode(name, pickled, home_of(name), Path.cwd(), tuple(str(Path(it).absolute()) for it in sys.path))

    def load(self) -> Any:
        """Return the object on a worker, after adopting the driver's working folder and path where they exist."""
        if self.working_folder.is_dir():
            os.chdir(self.working_folder)
            sys.path += {str(self.working_folder)} - set(sys.path)
        sys.path += [it for it in self.paths if it not in sys.path and not is_installed(Path(it)) and Path(it).is_dir()]
        with _first_on_path(self.home, self.name):
            _given[self.name] = pickle.loads(self.pickled)
        return _given[self.name]


def _pickled(code: Any) -> bytes:
    """Pickle code with its file's name and lines. Cloudpickle drops them, but a failure must name the user's line."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, CodeType):
                return _with_lines, (marshal.dumps(obj), lines(obj.co_filename))
            if (ray := sys.modules.get("ray")) and isinstance(obj, ray.ObjectRef):
                # Outside Ray's own messages a reference loses its owner, so the value travels in its place.
                return ray.put, (ray.get(obj),)
            return super().reducer_override(obj)

    lines, file = cache(linecache.getlines), io.BytesIO()
    Pickler(file).dump(code)
    return file.getvalue()


def _with_lines(marshalled: bytes, lines: list[str]) -> CodeType:
    """Restore a code object and cache its lines, since a notebook's cell has no file and a script's may be remote."""
    code = marshal.loads(marshalled)
    linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)
    return code


def _unwrapped(code: Any) -> Any:
    """Take off the wrappers of Ray Tune. Code that has any has imported it already."""
    is_tunes = str(getattr(code, "__module__", "")).startswith("ray.tune.")
    return pkgutil.resolve_name("san_search.support.internals.of_tune:unwrapped")(code) if is_tunes else code


def _top_path(name: str) -> Path | None:
    """Return the file of an imported top-level module, or the folder of a package."""
    found = getattr(sys.modules.get(name), "__dict__", {})
    place = next(iter(found.get("__path__") or ()), None) or found.get("__file__")
    return Path(place).absolute() if isinstance(place, str) else None


@contextmanager
def _first_on_path(folder: Path | None, name: str) -> Iterator[None]:
    """Put the folder first on Python's path. Afterwards it stays last, for what the user's code imports later."""
    if folder is None:
        yield
        return
    top = re.split("[.:]", name)[0]
    loaded = _top_path(top)
    if loaded and loaded.parent != folder and not is_installed(loaded) and (folder / f"{top}.py").exists():
        # An earlier search in this process had a module of the same name in another folder.
        del sys.modules[top]
    importlib.invalidate_caches()
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.path += {str(folder)} - set(sys.path)
