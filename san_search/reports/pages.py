"""What all HTML pages share."""

import re

import jinja2


def templates(*packages: str) -> jinja2.Environment:
    """Return an escaping environment with the shared templates and those in each package's folder `templates`."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in (*packages, "san_search.reports")])
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def page_bytes(html: str) -> bytes:
    """Encode a page without control characters, which HTML does not allow and a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", html).encode(errors="replace")
