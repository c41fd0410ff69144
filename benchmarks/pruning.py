"""Replay the full curves of searches that ran with --no-prune, in random orders, under our rule and under ASHA's."""

import argparse
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from san_search.record.record import Record
from san_search.record.store import Store
from san_search.search.pruning import Pruner

REPLAYS, WORKERS = 1000, 2


class Halving:
    """Tune's ASHA: at epochs 1, 4, 16 and so on, a trial goes on if it is among the best quarter there so far."""

    def __init__(self) -> None:
        self.rungs: dict[int, list[float]] = defaultdict(list)

    def add(self, scores: Sequence[float]) -> None:
        pass

    def prunes(self, scores: Sequence[float], total_epochs: int) -> bool:
        if len(scores) not in (1, 4, 16, 64) or len(scores) == total_epochs:
            return False
        rung = self.rungs[len(scores)]
        stopped = bool(rung) and scores[-1] < np.quantile(rung, 0.75)
        rung.append(scores[-1])
        return stopped


def stops(rule: Pruner | Halving, scores: list[float], total_epochs: int) -> bool:
    if isinstance(rule, Halving):
        return rule.prunes(scores, total_epochs)
    return bool((prunes := rule.rule()) and prunes(max(scores), len(scores), total_epochs))


def replay(curves: list[list[float]], rule: Pruner | Halving) -> tuple[list[float], int]:
    """Return the scores of the trials that finish, and the epochs spent. Workers take turns, an epoch each."""
    waiting, running, finished, spent = list(curves), [], [], 0
    while waiting or running:
        while waiting and len(running) < WORKERS:
            running.append((waiting.pop(), 0))
        curve, epochs = running.pop(0)
        epochs, spent = epochs + 1, spent + 1
        if epochs == len(curve):
            rule.add(curve)
            finished.append(max(curve))
        elif not stops(rule, curve[:epochs], len(curve)):
            running.append((curve, epochs))
    return finished, spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="searches in the store")
    for name in parser.parse_args().names:
        record = Record(Store.at(None).existing(name))
        runs = [run for run in record.runs["trial"] if run.state != "FAIL"]
        if any(run.state != "COMPLETE" for run in runs):
            parser.error(f"{name} has trials that did not run to their end")
        curves = [[epoch[record.spec.objective.metric] for epoch in run.history] for run in runs]
        print(f"{name}: {len(curves)} trials on {record.spec.data['name']}; a replay draws three quarters of them")
        for rule in (Pruner, Halving):
            random, rows = np.random.default_rng(0), []
            for _ in range(REPLAYS):
                drawn = [curves[place] for place in random.permutation(len(curves))[: 3 * len(curves) // 4]]
                (finished, spent), ranked = replay(drawn, rule()), sorted(map(max, drawn), reverse=True)
                best = max(finished)
                rows.append([best >= ranked[2], best >= ranked[0], 1 - spent / sum(map(len, drawn))])
            figures = "keeps a top-three trial in {:.1%}, the best in {:.1%}, and saves {:.1%} of the epochs"
            print(f"  {rule.__name__} " + figures.format(*np.mean(rows, 0)))


if __name__ == "__main__":
    main()
