from typing import Annotated, Unpack

from typer import Argument, Option

from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.cli.reading import reads_data
from san_search.cli.results import print_result
from san_search.search.arguments import check_cost, check_search_budget, check_timeout, timed_from_now
from san_search.text.data.read_flags import ReadFlags


@reads_data
def run(
    space: Annotated[
        str | None, Argument(metavar="[SPACE]", help=f"{o.SPACE_HELP} Default: that of the search NAME, or auto.")
    ] = None,
    data: o.Data = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="Number of trials, including pruned and failed ones.")
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="N", help="Spend the cost of N full trainings, everything included.")
    ] = None,
    time: o.Time = None,
    trial_timeout: o.TrialTimeout = None,
    name: o.Name = None,
    method: o.Method = None,
    preset: o.Preset = None,
    set_: o.Set = None,
    range_: Annotated[
        list[str] | None,
        Option("--range", metavar="KEY=LOW:HIGH", help="Other bounds, or choices with commas. May be repeated."),
    ] = None,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Trainings on new seeds for each finalist. Default: as needed, up to 5.")
    ] = None,
    prune: Annotated[
        bool | None, Option("--prune/--no-prune", help="Stop unpromising trials early. Default: on.")
    ] = None,
    start_from: Annotated[
        list[str] | None,
        Option(
            "--from",
            metavar="NAME",
            help="Start with the best trials of this search, or of all 'related' ones. May be repeated.",
        ),
    ] = None,
    at_most: Annotated[
        list[str] | None, Option(metavar="METRIC=LIMIT", help="A constraint, such as size_mb=5. May be repeated.")
    ] = None,
    at_least: Annotated[list[str] | None, Option(metavar="METRIC=LIMIT", help="The same, for a lower limit.")] = None,
    address: o.Address = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
    **reading: Unpack[ReadFlags],
) -> None:
    """Search for the best hyperparameters, and save the model."""
    check_search_budget(trials, repeats, time)
    check_cost(budget)
    check_timeout(trial_timeout)
    constraints: dict[str, dict[str, str]] = {}
    for side, flag, pairs in (("max", "--at-most", at_most), ("min", "--at-least", at_least)):
        for metric, limit in o.settings(pairs, flag, "5", "size_mb").items():
            constraints.setdefault(metric, {})[side] = limit
    o.check_first(name, set_, store)
    with timed_from_now():
        result = o.on(cluster).run(
            space, data=data, trials=trials, time=time, name=name, method=method, preset=preset,
            fixed=o.settings(set_), ranges=o.settings(range_, "--range", "0.001:0.1"), repeats=repeats, prune=prune,
            start_from=start_from or None, budget=budget, constraints=constraints or None,
            trial_timeout=trial_timeout, address=address, store=store, progress=True, **reading,
        )  # fmt: skip
    emit(result, as_json, lambda summary: print_result(summary, store, cluster))
