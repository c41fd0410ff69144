"""This package as a wheel, so that a logged model can be served where neither the checkout nor an index has it."""

import base64
import hashlib
import zipfile
from importlib import metadata, resources
from pathlib import Path

from san_search import __version__

NAME = f"san_search-{__version__}-py3-none-any.whl"
PACKAGES = ("san_search", "trainables", "search_spaces")


def write_wheel(folder: Path) -> Path:
    """Write a wheel of the installed files, since a real build would need the checkout and the network."""
    files, info = dict[str, bytes](), f"san_search-{__version__}.dist-info"
    for package in PACKAGES:
        top = Path(str(resources.files(package)))
        found = (path for path in sorted(top.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
        files |= {f"{package}/{path.relative_to(top).as_posix()}": path.read_bytes() for path in found}
    installed = metadata.metadata("san-search")
    lines = ["Metadata-Version: 2.1", "Name: san-search", f"Version: {__version__}"]
    keys = "Requires-Python", "Provides-Extra", "Requires-Dist"
    lines += [f"{key}: {value}" for key in keys for value in installed.get_all(key) or ()]
    files[f"{info}/METADATA"] = "\n".join([*lines, ""]).encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nGenerator: san-search\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(folder / NAME, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return folder / NAME


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
