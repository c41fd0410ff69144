"""Texts as arrays of hashed words, without the addresses, numbers and greetings in which near-copies differ."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ADDRESS = r"https?://[!-~]+|www\.[!-~]+|[\w.+-]*@\w[\w.-]*|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_MARK = r"[^\pL\pN]"
_OPENING = rf"^(?:{_MARK}*(?:rt\b|(?:re|fwd?|aw|wg) ?:|(?:hi|hello|hey|dear)(?: [\pL.]+){{0,2}} ?[,:\n]))+"
_FAREWELL = r"(?:best |kind |warm )?regards|best wishes|(?:yours )?sincerely|cheers"
_THANKS = r"(?:many )?thanks|thank you|best"
_CLOSING = "|".join(
    [
        # A farewell on a line of its own and the lines under it, a farewell and a name, and a program's signature.
        rf"\n\s*(?:{_FAREWELL}|{_THANKS})[ ,.!]*(?:\n+[^\n]*){{1,8}}$",
        rf"[.!?\n]\s*(?:{_FAREWELL}) ?,[^.!?]*\W*$",
        rf"[.!?\n]\s*(?:{_THANKS}) ?,\s*\S+(?: \S+)?$",
        r"sent from my \w+(?: \w+)?\W*$",
        r"\n-- ?\n(?s:.*)",
    ]
)
_FILLERS = "fyi|btw|imo|imho|tbh|lol|lmao|omg|smh|haha|ugh|hmm|wow|honestly|seriously|really|actually|basically|frankly"
_FILLERS += "|anyway|please|pls|plz|asap|urgent|thanks|thx|sorry|guys"
_FIRST_FILLERS = "well|so|ok|okay|oh|um|yeah|also|and|but|hi|hello|hey|update|edit|note|ps|psa|icymi|breaking|reminder"
#: These match the fillers at one end of a text, and capture two words that have to be left.
_FILLED = (
    rf"^(?:{_MARK}*(?:{_FILLERS}|{_FIRST_FILLERS})\b)+({_MARK}+\pL+{_MARK}+\pL)",
    rf"(\pL{_MARK}+\pL+)(?:{_MARK}+(?:{_FILLERS}))+{_MARK}*$",
)
#: Those patterns are slow to compile. Each can match only where its hint does.
_FILLER_HINTS = rf"(?:{_FILLERS}|{_FIRST_FILLERS})\b", _FILLERS
#: A text's spelling holds at most this many characters.
SPELLING_LENGTH = 160

_SPACE, _BREAK, _LETTER, _DIGIT, _SIGN = range(5)
_SPACES = " '\"`‘’“”"
#: The scripts in which each character (a sign) counts as a word: kana and the Chinese characters.
_SIGNS = (range(0x3040, 0x3100), range(0x3400, 0xA000), range(0x20000, 0x32400))


@dataclass(frozen=True)
class Words:
    """The words of some texts, one text after the other."""

    hashes: np.ndarray
    #: Whether a word opens a clause, which it does at the start of a text and after punctuation or a number.
    opens: np.ndarray
    #: Whether it is a single sign of a script without spaces.
    is_sign: np.ndarray
    #: The number of words in each text.
    lengths: np.ndarray
    #: The start of each text, with a byte for each character and a space after each word.
    spellings: pa.Array
    #: Whether a text ends in an ellipsis.
    is_cut: np.ndarray

    @property
    def owners(self) -> np.ndarray:
        """Return the position of each word's text."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def of_texts(self, wanted: np.ndarray) -> "Words":
        kept = np.repeat(wanted, self.lengths)
        of_each_text = self.lengths[wanted], self.spellings.filter(wanted), self.is_cut[wanted]
        return Words(self.hashes[kept], self.opens[kept], self.is_sign[kept], *of_each_text)


def words_of(texts: pa.Array | pa.ChunkedArray) -> Words:
    plain = pc.utf8_lower(pa.array([unicodedata.normalize("NFKC", text) for text in texts.to_pylist()], pa.string()))
    for pattern, stand_in in ((_ADDRESS, ","), (_OPENING, ""), (_CLOSING, "")):
        plain = pc.replace_substring_regex(plain, pattern, stand_in)
    is_cut = pc.match_substring_regex(plain, rf"\.\.\.{_MARK}*$").to_numpy(zero_copy_only=False)
    for hint, pattern in zip(_FILLER_HINTS, _FILLED, strict=True):
        if pc.any(pc.match_substring_regex(plain, hint)).as_py():
            plain = pc.replace_substring_regex(plain, pattern, r"\1")
    ends = np.cumsum(pc.utf8_length(plain).to_numpy() + 1)
    points = np.frombuffer("\n".join(["", *plain.to_pylist(), ""]).encode("utf-32-le"), np.uint32)
    present = np.flatnonzero(np.bincount(points))
    table = np.zeros(present[-1] + 1, np.uint8)
    table[present] = [_kind_of(point) for point in present.tolist()]
    kinds = table[points]

    inside = kinds >= _LETTER
    # A hyphen within a word splits it as a space does.
    kinds[1:-1][(points[1:-1] == ord("-")) & inside[:-2] & inside[2:]] = _SPACE
    goes_on = inside[1:] & inside[:-1] & (kinds[1:] != _SIGN) & (kinds[:-1] != _SIGN)
    starts = np.flatnonzero(inside[1:] & ~goes_on) + 1
    sizes = np.flatnonzero(inside[:-1] & ~goes_on) + 1 - starts
    if not len(starts):
        none, lengths = np.zeros(0, bool), np.zeros(len(ends), np.int64)
        return Words(np.zeros(0, np.uint32), none, none, lengths, pa.array([b""] * len(ends)), is_cut)
    places = np.arange(len(points), dtype=np.uint32)
    places[starts[0] :] -= np.repeat(starts.astype(np.uint32), np.diff(starts, append=len(points)))
    hashes = np.add.reduceat(mix_bits(points + (places << 21)) * inside, starts, dtype=np.uint32)
    opens = np.r_[True, np.logical_or.reduceat(kinds == _BREAK, starts)[:-1]]
    owners = np.searchsorted(ends, starts - 1, side="right")

    is_digit = kinds == _DIGIT
    digits = np.add.reduceat(is_digit, starts, dtype=np.int32)
    runs = np.add.reduceat(np.r_[False, is_digit[1:] & ~is_digit[:-1]], starts, dtype=np.int32)
    is_number = (digits == sizes) | (digits >= 5) | ((runs >= 2) & (sizes >= 6))
    # The numbers of a text that has little else are its content. A date or a time counts as one number.
    is_further = np.r_[False, (digits == sizes)[1:] & (digits == sizes)[:-1] & (owners[1:] == owners[:-1])]
    is_further[1:] &= points[starts[1:] - 1] != ord(" ")
    others = np.bincount(owners[~is_number], minlength=len(ends))
    numbers = np.bincount(owners[is_number & ~is_further], minlength=len(ends))
    dropped = is_number & ((others >= 2) & (numbers <= others))[owners]
    opens[1:] |= dropped[:-1]
    lengths = np.bincount(owners[~dropped], minlength=len(ends))
    spellings = _spellings(points[inside][np.repeat(~dropped, sizes)], sizes[~dropped], lengths)
    return Words(hashes[~dropped], opens[~dropped], (kinds[starts] == _SIGN)[~dropped], lengths, spellings, is_cut)


def _spellings(points: np.ndarray, sizes: np.ndarray, lengths: np.ndarray) -> pa.Array:
    """Return the start of each text as bytes, one for each character, with a space after each word.

    `points` are the characters of all words, `sizes` the words' lengths, and `lengths` the texts' numbers of words.
    """
    letters = np.insert(points.astype(np.uint8) | (points > 127) * np.uint8(128), np.cumsum(sizes), ord(" "))
    bounds = prefix_sums(sizes + 1)[prefix_sums(lengths)].astype(np.int32)
    whole = pa.Array.from_buffers(pa.binary(), len(lengths), [None, pa.py_buffer(bounds), pa.py_buffer(letters)])
    return pc.binary_slice(whole, 0, SPELLING_LENGTH)


def prefix_sums(values: np.ndarray) -> np.ndarray:
    """Return the sums of the first 0, 1, 2, ... values. Those of hashes wrap around."""
    return np.cumulative_sum(values, include_initial=True)


def mix_bits(values: np.ndarray) -> np.ndarray:
    """Return a hash of each unsigned number. It has the same type, and is the same on every machine."""
    half, factor = (16, 0x9E3779B1) if values.dtype == np.uint32 else (32, 0x9E3779B97F4A7C15)
    for _ in range(2):
        values = values * values.dtype.type(factor)
        values ^= values >> half
    return values


def _kind_of(point: int) -> int:
    character = chr(point)
    category = unicodedata.category(character)
    if category[0] == "L" and any(point in signs for signs in _SIGNS):
        return _SIGN
    if category[0] in "LM" and not 0xFE00 <= point <= 0xFE0F:
        return _LETTER
    if category[0] == "N":
        return _DIGIT
    return _SPACE if character in _SPACES else _BREAK
