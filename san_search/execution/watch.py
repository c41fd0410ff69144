"""Notices trainings that have been silent far longer than their peers."""

from collections import defaultdict

#: A training is named after this many times the longest silence of its peers, but not within these seconds.
FAR_LONGER, LEAST_SECONDS = 10, 20


class Watch:
    """Peers are the trainings that share a key."""

    def __init__(self) -> None:
        self._longest: dict[object, float] = defaultdict(float)
        self._named: set[str] = set()

    def heard(self, peers: object, silence: float) -> None:
        self._longest[peers] = max(self._longest[peers], silence)

    def warning(self, name: str, peers: object, silence: float) -> str | None:
        """Return a warning once for each training whose silence stands out."""
        usual = self._longest.get(peers)
        if usual is None or silence < max(FAR_LONGER * usual, LEAST_SECONDS) or name in self._named:
            return None
        self._named.add(name)
        return (
            f"{name} has been silent for {silence:,.0f} s, while the others reported within {usual:.1f} s; "
            "if it hangs, --trial-timeout ends such trainings"
        )
