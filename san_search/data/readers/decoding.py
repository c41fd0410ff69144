"""From a file's bytes to its lines."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path

from san_search.data import limits
from san_search.errors import InputError

#: What a file that is not UTF-8 may be in. Other Latin code pages cannot be told from Windows-1252 reliably.
_ENCODINGS = {
    "cp1252": "Windows-1252",
    "utf_16": "UTF-16",
    "cp1251": "Windows-1251",
    "cp1253": "Windows-1253",
    "cp1255": "Windows-1255",
    "cp1256": "Windows-1256",
    "cp874": "Windows-874",
    "gb18030": "GB18030 (GBK)",
    "big5": "Big5",
    "cp932": "Shift JIS",
    "euc_jp": "EUC-JP",
    "euc_kr": "EUC-KR",
}


def choose_encoding(path: Path, given: str | None, notes: list[str]) -> str:
    """A file is UTF-8 if its first line beyond ASCII is. So it is never held whole, and a broken line is an error."""
    if given is not None:
        return _checked(given)
    with path.open("rb") as file:
        is_utf8 = _is_utf8(next(filterfalse(bytes.isascii, file), b""))
    return "utf-8" if is_utf8 else _detect(path, path.read_bytes(), notes)


def read_texts(files: Sequence[Path], given: str | None, notes: list[str]) -> Iterator[str]:
    """The whole of each file. One text is too short to tell its encoding, so those not in UTF-8 share one."""
    contents = [file.read_bytes() for file in files]
    others = [content for content in contents if not _is_utf8(content)]
    shared = _checked(given) if given else _detect(files[0].parent, b"".join(others), notes) if others else "utf-8"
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


def _detect(source: Path, content: bytes, notes: list[str]) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, 20, cp_isolation=list(_ENCODINGS), threshold=float("inf"), preemptive_behaviour=False)
    best, foreign = matches.best(), len(content.translate(None, bytes(range(128))))
    # Windows-1252 is by far the commonest, so it gives way only where it reads as a mess and another does not.
    # A few stray bytes are no evidence of another script.
    has_rival = best and best.chaos <= 0.1 and not _is_mostly_symbols(str(best), best.encoding)
    if any("cp1252" in it.could_be_from_charset and (it.chaos < 0.2 or not has_rival) for it in matches):
        encoding = "cp1252"
    elif best and (best.bom or (best.chaos < 0.2 and foreign >= max(8, len(content) / 100))):
        encoding = best.encoding
    else:
        raise InputError(f"{source} is not UTF-8, UTF-16 or Windows-1252 text; name its encoding with --encoding")
    if encoding != "utf_16":
        notes.append(f"{source}: read as {_ENCODINGS[encoding]}; if that garbles letters, give --encoding")
    return codecs.lookup(encoding).name


def _is_mostly_symbols(text: str, encoding: str) -> bool:
    """What an alphabet's code page has beyond ASCII is nearly all letters, in a text that is written in it."""
    foreign = [character.isalpha() for character in text[:100_000] if not character.isascii()]
    return encoding.startswith("cp125") and sum(foreign) < 0.75 * len(foreign)


def read_lines(path: Path, encoding: str, errors: str = "strict", longest: int | None = None) -> Iterator[str]:
    """Lines that end in LF, whether the file has LF, CRLF or CR. No other character ends one."""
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
            f"{path}, line {number}: bytes that are not {encoding}; mend the line, or name the encoding with --encoding"
        ) from error
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} ({error}); name its encoding with --encoding") from error


def broken_lines(path: Path, encoding: str) -> Iterator[int]:
    """The numbers of the lines that are not valid in an encoding."""
    pairs = zip(read_lines(path, encoding, "replace"), read_lines(path, encoding, "ignore"), strict=False)
    return (number for number, (replaced, ignored) in enumerate(pairs, 1) if replaced != ignored)
