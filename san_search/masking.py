"""Telling secrets from other settings, and masking them in settings and in texts."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
#: A name that ends in one of these words, or a group of settings of such a name, is a secret.
_SECRET = re.compile(r".*(password|passwd|passphrase|secret|credential|apikey|authorization)s?|(.*_)?(pwd|cookie)")
#: These words end a secret's name after one of the qualifiers, or if the value looks like one.
_DOUBTFUL = re.compile(r"(.*_)?(keys?|token|pass|auth)(_id)?|.*(access|auth|secret)(key|token)")
_QUALIFIED = re.compile(
    r"(.*_)?(api|access|auth|secret|private|license|bearer|refresh|session|signing|encryption|account|db|hf|wandb)"
    r"_?(keys?|token|pass)(_id)?"
)
_RANDOM = re.compile(r"(?=.*\d)[\w+/=.:-]{12,}|[\w+/=.-]{24,}", re.ASCII)
#: The password in an address, a secret in a query or a connection string, and tokens that announce themselves.
_IN_TEXT = re.compile(
    r"(?P<address>://[^\s:/@]*:)(?!\d+/)[^\s'\"]+(?=@)"
    r"|(?P<pair>(?i:password|passwd|pwd|secret|(?:api|access|account)[_-]?key|(?:access|auth)[_-]?token"
    r"|(?<=[?&])(?:token|key|sig|signature))=['\"]?)(?!\.\.\.)[^\s&;'\"]+"
    r"|(?P<scheme>\bBearer )[\w+/=.~*-]{3,}"
    r"|\b(?:sk-|hf_|ghp_|github_pat_|xox[bp]-)(?=[\w-]*[A-Z])[\w-]{20,}"
)
#: A shorter secret is masked only where it stands as a word of its own, and a shorter variable is not masked at all.
_SHORT = 8


def mask_text(text: str, secrets: Iterable[object] = ()) -> str:
    """Mask these secrets, those in the environment, and whatever has the form of one."""
    of_environment = [it for name, it in os.environ.items() if len(it) >= _SHORT and _is_secret(name, it)]
    of_environment = [it for it in of_environment if not it.startswith("/")]
    known = {str(each) for each in (*secrets, *of_environment)}
    inner = {found[0].removeprefix(_kept(found)) for each in known for found in _IN_TEXT.finditer(each)}
    whole = {each for each in known if not _IN_TEXT.search(each)}
    forms = {form for it in whole | inner for form in (it, quote(it, ""), quote_plus(it), repr(it)[1:-1])}
    for form in sorted(forms - {"", MASK}, key=len, reverse=True):
        text = re.sub(re.escape(form) if len(form) >= _SHORT else rf"(?<!\w){re.escape(form)}(?!\w)", MASK, text)
    return _mask_forms(text)


def masked(settings: Mapping[str, Any]) -> dict[str, Any]:
    return _mapped(settings, _mask)


def secrets_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that `masked` changes, by their dotted names."""
    return {name: value for name, value in _leaves(settings).items() if _mask(name, value) != value}


def masked_names(settings: Mapping[str, Any]) -> list[str]:
    """Return the dotted names of the values that hold a mask in the place of a secret."""
    return [name for name, value in _leaves(settings).items() if _is_masked(name, value)]


def revealed(settings: Mapping[str, Any], secrets: Mapping[str, Any]) -> dict[str, Any]:
    return _mapped(settings, secrets.get) if secrets else dict(settings)


def _is_masked(name: str, value: Any) -> bool:
    if value == MASK:
        return _is_secret(name, "0" * 40)
    return isinstance(value, str) and any(found[0].endswith(MASK) for found in _IN_TEXT.finditer(value))


def _mask(name: str, value: Any) -> Any:
    if _is_secret(name, value):
        return MASK
    if not isinstance(value, str) or (result := _mask_forms(value)) == value:
        return value
    # What is masked must be known again as a secret, so that it is looked up.
    return result if _is_masked(name, result) else f"secret={MASK}"


def _is_secret(name: str, value: Any) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    parts = [part.rstrip("0123456789_") for part in words.split(".") if not part.isdecimal()] or [""]
    is_sure = bool(_QUALIFIED.fullmatch("_".join(parts)))
    if type(value) is int:
        return (is_sure or bool(_SECRET.fullmatch(parts[-1]))) and not parts[-1].endswith(("keys", "ds", "ts"))
    if not isinstance(value, str) or not value:
        return False
    looks_random = bool(_DOUBTFUL.fullmatch(parts[-1]) and _RANDOM.fullmatch(value))
    is_token = bool(re.fullmatch(r"(.*_)?token", parts[-1]) and re.fullmatch(r"\w\S{7,}", value))
    return is_sure or looks_random or is_token or any(map(_SECRET.fullmatch, parts))


def _mask_forms(text: str) -> str:
    return _IN_TEXT.sub(lambda found: _kept(found) + MASK, text)


def _kept(found: re.Match[str]) -> str:
    return found["address"] or found["pair"] or found["scheme"] or ""


def _leaves(settings: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    _mapped(settings, found.setdefault)
    return found


def _mapped(value: Any, change: Callable[[str, Any], Any], name: str = "") -> Any:
    """Call `change` with the dotted name and the value of everything inside nested dicts and lists."""
    prefix = f"{name}." if name else ""
    if isinstance(value, Mapping):
        return {key: _mapped(it, change, f"{prefix}{key}") for key, it in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(it, change, f"{prefix}{at}") for at, it in enumerate(value)]
    return change(name, value)
