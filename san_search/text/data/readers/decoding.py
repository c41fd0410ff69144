"""Decoding of a file's bytes into lines."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from pathlib import Path

from san_search.support.errors import InputError
from san_search.text.data import limits

#: chardet is given at most this many bytes, so that a file of any size can be streamed.
_SAMPLE_BYTES = 2**23
_BLOCK_BYTES = 2**20
#: This much plain ASCII shows chardet the language of a file with few accents. More would drown out the accents.
_OPENING_BYTES = 2**10


def choose_encoding(path: Path, given: str | None, notes: list[str]) -> str:
    """Return the encoding that is given, or else UTF-8 if the file is, or else the one that chardet finds."""
    if given is not None:
        return _checked(given)
    with path.open("rb") as file:
        return _detect(path, iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_SAMPLE_BYTES), b""), notes)


def read_texts(files: Sequence[Path], given: str | None, notes: list[str]) -> Iterator[str]:
    """Yield each file's text. One is too short to detect its encoding, so all that are not UTF-8 share one."""
    contents = [file.read_bytes() for file in files]
    others = [content for content in contents if not _is_utf8(content)]
    shared = _checked(given) if given else _detect(files[0].parent, (it + b"\n" for it in others), notes)
    for file, content in zip(files, contents, strict=True):
        encoding = "utf-8" if not given and _is_utf8(content) else shared
        try:
            yield content.decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(f"{file} is not {encoding}; name its encoding with --encoding") from error


def _checked(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}; give one such as utf-8, utf-16 or cp1252") from None
    return codecs.lookup(encoding).name


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def _detect(source: Path, blocks: Iterable[bytes], notes: list[str]) -> str:
    sample = _sample(blocks)
    # For one broken byte, chardet would name a code page that garbles all other lines. UTF-8 names the broken line.
    lines = list(filterfalse(bytes.isascii, sample.splitlines()))
    if b"\0" not in sample and 2 * sum(map(_is_utf8, lines)) >= len(lines):
        return "utf-8"
    import chardet

    encoding = chardet.detect(
        sample,
        max_bytes=_SAMPLE_BYTES,
        prefer_superset=True,
        compat_names=False,
        exclude_encodings=["iso8859-15"],
        no_match_encoding=None,
    )["encoding"]
    if encoding is None:
        raise InputError(f"{source} is not text in any known encoding; name its encoding with --encoding")
    if not encoding.startswith("utf"):
        notes.append(f"{source}: read as {encoding}; if that garbles letters, give --encoding")
    return codecs.lookup(encoding).name


def _sample(blocks: Iterable[bytes]) -> bytes:
    """Join the opening lines and all that are not plain ASCII, since chardet tells the language by its first 16 KB."""
    sample = bytearray()
    for block in blocks:
        if b"\0" in block:  # UTF-16 cannot be cut at single bytes.
            sample += block
        elif len(sample) < _OPENING_BYTES or not block.isascii():
            for line in block.splitlines(keepends=True):
                if len(sample) < _OPENING_BYTES or not line.isascii():
                    sample += line
        if len(sample) > _SAMPLE_BYTES:
            break
    return bytes(sample)


def read_lines(path: Path, encoding: str, errors: str = "strict", longest: int | None = None) -> Iterator[str]:
    """Yield lines that end in LF, whether the file has LF, CRLF or CR. No other character ends a line."""
    longest = longest or limits.MAX_LINE_CHARACTERS
    try:
        with path.open(encoding=encoding, errors=errors) as file:
            for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
                if len(line) > longest:
                    raise InputError(
                        f"{path}, line {number}: over {longest:,} characters, the limit; put each row on its own line"
                    )
                yield line.removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        number = next(broken_lines(path, encoding), 1)
        raise InputError(
            f"{path}, line {number}: bytes that are not {encoding}; fix the line, or name the encoding with --encoding"
        ) from error
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} ({error}); name its encoding with --encoding") from error


def broken_lines(path: Path, encoding: str) -> Iterator[int]:
    """Yield the numbers of the lines that are not valid in an encoding."""
    pairs = zip(read_lines(path, encoding, "replace"), read_lines(path, encoding, "ignore"), strict=False)
    return (number for number, (replaced, ignored) in enumerate(pairs, 1) if replaced != ignored)
