"""Print the regrets in some files of `benchmarks.regret`, and how much more the peers need to match ours."""

import argparse
import json
import statistics
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.regret.peers import PEERS

#: By benchmark, workers and method, then by cost and by task.
Regrets = dict[tuple[str, int, str], dict[int, dict[str, list[float]]]]
STOCK, SHOWN_COSTS = list(PEERS)[:4], (5, 10, 20, 40)
TITLES = {"lcbench": "LCBench", "taskset": "TaskSet"}


def mean_and_error(by_task: dict[str, list[float]]) -> tuple[float, float]:
    """Return the mean over the tasks, and its standard error from the seeds."""
    variances = [statistics.variance(each) / len(each) for each in by_task.values() if len(each) > 1]
    mean = statistics.mean(map(statistics.mean, by_task.values()))
    return mean, (statistics.mean(variances) / len(by_task)) ** 0.5 if variances else np.nan


def means(by_cost: dict[int, dict[str, list[float]]]) -> dict[int, float]:
    return {cost: mean_and_error(by_cost[cost])[0] for cost in sorted(by_cost)}


def needed_cost(curve: dict[int, float], regret: float) -> tuple[float, bool]:
    """Return the cost at which a mean curve reaches the regret, and whether that is only its last cost."""
    costs, lowest = np.array(list(curve)), np.minimum.accumulate(list(curve.values()))
    return float(np.exp(np.interp(-regret, -lowest, np.log(costs)))), lowest[-1] > regret


def print_ratios(regrets: Regrets, workers: int, own: str, name: str, peers: list[str]) -> None:
    """Print the cost that the best of these peers needs, as a multiple of ours, at each cost and on average."""
    found = []
    for benchmark in TITLES:
        curves = [means(regrets[key]) for it in peers if (key := (benchmark, workers, it)) in regrets]
        for cost, regret in means(regrets.get((benchmark, workers, own), {})).items():
            if cost in SHOWN_COSTS[1:] and curves:
                needed, is_bound = min(needed_cost(curve, regret) for curve in curves)
                found.append((needed / cost, ">" * int(is_bound)))
    if found:
        each = " ".join(f"{bound}{ratio:.1f}" for ratio, bound in found)
        mean = statistics.geometric_mean(ratio for ratio, _ in found)
        print(f"{workers} workers, {name} against {own}: {mean:.2f} times the cost ({each})")


def draw(regrets: Regrets, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.3), dpi=130, layout="constrained")
    for axes, (benchmark, title) in zip(figure.subplots(1, 2, sharey=True), TITLES.items(), strict=True):
        for at, method in enumerate(PEERS):
            curve = {cost: it for cost, it in means(regrets[benchmark, 4, method]).items() if 5 <= cost <= 60}
            axes.plot(list(curve), list(curve.values()), color=f"C{at + 1}", linewidth=1.1, label=method)
        for method, label, style in (("ours", "san-search", "o-"), ("ours, portfolio", "with --from related", "o--")):
            found = {cost: mean_and_error(it) for cost, it in sorted(regrets[benchmark, 4, method].items())}
            mean, error = np.array(list(found.values())).T
            axes.errorbar(list(found), mean, error, fmt=style, color="C0", linewidth=2.2, markersize=4, label=label)
        axes.set(xscale="log", title=title, xlabel="cost, in full trainings", ylim=(0, 0.8))
        axes.set_xticks([5, 10, 20, 40, 60], ["5", "10", "20", "40", "60"])
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("regret (lower is better)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False, reverse=True)
    figure.savefig(path, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    regrets: Regrets = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    spent = defaultdict(list)
    for line in (json.loads(line) for file in given.files for line in file.read_text().splitlines()):
        run = line["run"]
        key = run["benchmark"], run["workers"], run["method"]
        if run["benchmark"] not in TITLES:
            key = run["task"], *key[1:]
        for cost, regret in line["regrets"].items():
            regrets[key][int(cost)][run["task"]].append(regret)
        spent[key] += [(line["spent"] / run["cost"], line["spent"] / line["wall"])] if "spent" in line else []
    for key, by_cost in sorted(regrets.items()):
        cells = ["{}: {:.3f}±{:.3f}".format(it, *mean_and_error(by_cost[it])) for it in SHOWN_COSTS if it in by_cost]
        if spent[key]:
            shares, busy = np.array(spent[key]).T
            cells.append(f"spent {shares.mean():.2f} of it, {shares.max():.2f} at most, {busy.mean():.1f} busy")
        print("{:18} {:2} {:21}".format(*key), f"n={sum(map(len, by_cost[max(by_cost)].values())):<3}", *cells)
    for workers in sorted({key[1] for key in regrets}):
        for own in ("ours", "ours, all busy"):
            print_ratios(regrets, workers, own, "the best stock peer", STOCK)
            print_ratios(regrets, workers, own, "release 0.5.0", ["release 0.5.0"])
    if given.plot:
        draw(regrets, given.plot)


if __name__ == "__main__":
    main()
