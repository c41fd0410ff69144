"""The detection of secrets, and their masking in settings and in texts."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
_SERVICES = (
    "api|access|auth|secret|private|license|bearer|refresh|signing|encryption|hf|huggingface|wandb|openai|anthropic|aws"
    "|azure|gcp|google|github|gitlab|slack|comet|neptune|mlflow|databricks|kaggle"
)
#: These patterns match a name's words, in lower case and joined by underscores. The first are secrets for certain.
_SECRET = re.compile(
    r"(password|passwd|passphrase|secret|credential|authorization)s?(_|$)|(^|_)(pwd?|jwt|pat|webhook)(_|$)"
    rf"|(^|_)({_SERVICES})_?(key|token)s?(_|$)|(^|_)(key|token)s?_({_SERVICES})(_|$)|(^|_)session_token|^token$|_pass$"
)
#: These are secrets unless their value is a plain word or name.
_DOUBTFUL = re.compile(r"(^|_)(keys?|token|pass|auth|cookie)(_|$)")
#: These say something about a secret, or use its word in another sense.
_HARMLESS = re.compile(
    r"_(file|path|dir|folder|name|env|var|type|field|column|length|len|size|count|ratio|rate|method|mode)$"
    r"|^(num|n|max|min)_|(^|_)(forward|backward|first|second|low|high|band|single|multi|two)_pass$"
    r"|(^|_)(sort|label|metric|cache|text|input|target|pad|eos|bos|cls|sep|unk|mask|start|end|stop)_(key|token)s?$"
)
_PLAIN = re.compile(
    r".{,7}|[<\[].*[>\]]|[a-z]{1,12}|([a-z]{1,12}\d{,4}|\d{1,4})([_.]([a-z]{1,12}\d{,4}|\d{1,4}))+", re.I
)
_NAMED = rf"(?i:password|passwd|pwd|secret|(?:{_SERVICES}|account)[_-]?(?:key|token))"
#: Secrets inside a text. The one group of each form holds what stands before the secret.
_FORMS = [
    # The password in an address, unless it is a port, and a token in the place of the user.
    r"(\bhttps?://[^\s:/]*:(?!\d+[/?])|\b(?!http)[\w+.-]{1,30}://[^\s:/]*:)[^\s\"]+(?=@)",
    r"(://)(?:[\w.~-]{12,}|\*\*\*)(?=@)",
    r"(\b\w{1,64}:)[^\s\"]{1,200}(?=@tcp\()",
    # A pair in a connection string, a query, a dict or a command.
    rf"({_NAMED}(?:=|['\"]: ?)['\"])[^'\"]+",
    rf"({_NAMED}=|[?&](?:token|key|sig|signature)=|--[\w-]{{,30}}{_NAMED} )(?!\.\.\.)[^\s&;'\"]+",
    # Tokens with a known prefix.
    r"(\bBearer |Authorization: Basic )[\w+/=.~*-]{3,}",
    r"()\b(?:sk-|hf_|ghp_|github_pat_|glpat-|xox[bp]-)(?=[\w-]*[A-Z])[\w-]{20,}",
]
_IN_TEXT = re.compile("|".join(_FORMS))
#: A name with a text in quotes, or with a plain word that ends a line of YAML.
_ASSIGNED = re.compile(
    r"""\b(?P<name>[\w-]{1,60})['"\]]{,2}(?:: ?\w{1,20})?"""
    r"""(?:(?P<code> *[=:,][ (]*(?:\n[-+ ]\s*)?[rbf]?['"]{1,3})|: (?=[^\s'"(]+$))"""
    r"""(?P<value>(?(code)[^'"\n]|\S){4,})""",
    re.M,
)
#: A shorter secret is masked only where it stands as a word of its own, and a shorter variable is not masked at all.
_SHORT = 8


def mask_text(text: str, secrets: Iterable[object] = ()) -> str:
    """Mask these secrets, those in the environment, and whatever has the form of one."""
    in_environment = [it for name, it in os.environ.items() if len(it) >= _SHORT and _is_secret(name, it)]
    in_environment = [it for it in in_environment if not it.startswith("/")]
    known = {str(each) for each in (*secrets, *in_environment)}
    inner = {found[0].removeprefix(_prefix(found)) for each in known for found in _IN_TEXT.finditer(each)}
    whole = {each for each in known if not _IN_TEXT.search(each)}
    forms = {form for it in whole | inner for form in (it, quote(it, ""), quote_plus(it), repr(it)[1:-1])}
    for form in sorted(forms - {"", MASK}, key=len, reverse=True):
        text = re.sub(re.escape(form) if len(form) >= _SHORT else rf"(?<!\w){re.escape(form)}(?!\w)", MASK, text)
    return _mask_forms(text)


def mask_code(text: str, secrets: Iterable[object] = ()) -> str:
    """Mask as `mask_text` does, and also each value that source code or YAML assigns to a secret's name."""
    assigned = [found["value"] for found in _ASSIGNED.finditer(text) if _is_secret(found["name"], found["value"])]
    return mask_text(text, [*secrets, *assigned])


def masked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of the settings with every secret masked, at any depth."""
    return _mapped(settings, _mask)


def secrets_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that `masked` changes, by their dotted names."""
    return {name: value for name, value in _leaves(settings).items() if _mask(name, value) != value}


def masked_names(settings: Mapping[str, Any]) -> list[str]:
    """Return the dotted names of the values that hold a mask in the place of a secret."""
    return [name for name, value in _leaves(settings).items() if _is_masked(name, value)]


def revealed(settings: Mapping[str, Any], secrets: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of masked settings with the secrets put back, by their dotted names."""
    return _mapped(settings, secrets.get) if secrets else dict(settings)


def _is_masked(name: str, value: Any) -> bool:
    if value == MASK:
        # Would a value that is no plain word be a secret under this name?
        return _is_secret(name, "9f!" * 9)
    return isinstance(value, str) and any(found[0].endswith(MASK) for found in _IN_TEXT.finditer(value))


def _mask(name: str, value: Any) -> Any:
    if _is_secret(name, value):
        return MASK
    if not isinstance(value, str) or (result := _mask_forms(value)) == value:
        return value
    # The result must be recognisable as masked, so that its secret is looked up later.
    return result if _is_masked(name, result) else f"secret={MASK}"


def _is_secret(name: str, value: Any) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    parts = [part.rstrip("0123456789_") for part in words.split(".") if not part.isdecimal()] or [""]
    if _HARMLESS.search(parts[-1]):
        return False
    if type(value) in (int, float):
        return bool(re.search("(password|passwd|api_?key)$", parts[-1]))
    if not isinstance(value, str) or not value:
        return False
    is_certain = any(map(_SECRET.search, (parts[-1], "_".join(parts))))
    return is_certain or bool(_DOUBTFUL.search(parts[-1]) and not _PLAIN.fullmatch(value))


def _mask_forms(text: str) -> str:
    return _IN_TEXT.sub(lambda found: _prefix(found) + MASK, text)


def _prefix(found: re.Match[str]) -> str:
    """Return the part of a match that stands before the secret."""
    return found[found.lastindex or 0]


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
