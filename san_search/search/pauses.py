"""Code that restores its state from a checkpoint, but not its place in its loop, trains longer for each pause."""

from san_search.record.record import Record, Run


def epochs_without_pauses(record: Record, trial: Run) -> int | None:
    """Return the length that a trial would have had unpaused, if it is longer by just what its pauses explain."""
    if not (pauses := record.pauses_of(trial)):
        return None
    lengths = {len(it.history) for it in record.runs["trial"] if it.state == "COMPLETE" and not record.pauses_of(it)}
    if len(lengths) != 1 or len(trial.history) in trial.params.values():
        return None
    # It has begun a whole loop at its last pause, or has repeated one epoch at each.
    return length if len(trial.history) - (length := lengths.pop()) in (pauses[-1], len(pauses)) else None
