"""Splitting of a column's heading into words."""

import re
import unicodedata


def heading_words(heading: str) -> list[str]:
    """Return the words in lower case, such as `author`, `channel` and `id` for `authorChannelID`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", unicodedata.normalize("NFKC", heading))
    return re.findall(r"[^\W_]+", spaced.casefold())
