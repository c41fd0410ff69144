"""What a training prints, on its way to the driver."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable

from san_search.support.masking import mask_text

#: Of one step's output, this many characters are sent from its start, and as many from its end.
MOST_CHARACTERS = 1_000_000
#: A line that grows beyond this is passed on as it is.
LONGEST_LINE = 100_000
#: The streams, by their file descriptors.
STDOUT, STDERR = 1, 2


class Output:
    """Passes on whole lines, so that no secret is cut in two before it is masked."""

    def __init__(self, secrets: Iterable[object]) -> None:
        self._secrets = list(secrets)
        self._decoders: dict[int, codecs.IncrementalDecoder] = defaultdict(
            lambda: codecs.getincrementaldecoder("utf-8")("replace")
        )
        #: By stream, the line that has not ended yet, and how much of it has been passed on.
        self.open_lines: dict[int, str] = defaultdict(str)
        self._passed: dict[int, int] = defaultdict(int)
        self._start, self._end, self._left_out = "", "", 0
        self._is_fresh = False

    def add(self, stream: int, content: bytes) -> str:
        """Add what was written to a stream, and return the lines that it has completed."""
        text = self.open_lines[stream] + self._decoders[stream].decode(content)
        cut = len(text) if len(text) > LONGEST_LINE and "\n" not in text else max(map(text.rfind, "\r\n")) + 1
        self.open_lines[stream], self._is_fresh = text[cut:], True
        if cut:
            self._keep(text[self._passed.pop(stream, 0) : cut])
        return text[:cut]

    def take(self, is_last: bool) -> str:
        """Return the masked output since the last call. An unfinished line that rests comes without its last word."""
        if is_last or not self._is_fresh:
            for stream, line in self.open_lines.items():
                cut = len(line) if is_last else line.rfind(" ") + 1
                self._keep(line[self._passed[stream] : cut])
                self._passed[stream] = max(cut, self._passed[stream])
        text = self._start + self._end
        if self._left_out:
            start, end = re.sub(r"\S{1,500}\Z", "", self._start[-500:]), re.sub(r"\A\S{1,500}", "", self._end)
            text = f"{self._start[:-500]}{start}\n[{self._left_out:,} characters are left out]\n{end}"
        self._start, self._end, self._left_out, self._is_fresh = "", "", 0, False
        return self.masked(text)

    def masked(self, text: str) -> str:
        return mask_text(text, self._secrets) if text else ""

    def _keep(self, text: str) -> None:
        room = MOST_CHARACTERS - len(self._start)
        self._start, self._end = self._start + text[:room], self._end + text[room:]
        if (over := len(self._end) - MOST_CHARACTERS) > 0:
            self._end, self._left_out = self._end[over:], self._left_out + over
