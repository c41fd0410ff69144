from typing import Annotated

from typer import Argument, Option

from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.cli.results import print_result
from san_search.search.arguments import check_search_budget, check_timeout, timed_from_now


def run(
    space: Annotated[
        str, Argument(metavar="[SPACE]", help=f"{o.SPACE_HELP} Default: auto.", show_default=False)
    ] = "auto",
    data: o.Data = None,
    trials: Annotated[int | None, Option(metavar="N", help="Trials in all, pruned and failed ones included.")] = None,
    time: o.Time = None,
    trial_timeout: o.TrialTimeout = None,
    name: o.Name = None,
    method: o.Method = None,
    preset: o.Preset = None,
    set_: o.Set = None,
    repeats: Annotated[int | None, Option(metavar="N", help="Fresh trainings of each finalist. Default: 5.")] = None,
    prune: Annotated[bool | None, Option("--prune/--no-prune", help="Stop hopeless trials early.")] = None,
    start_from: Annotated[str | None, Option("--from", metavar="NAME", help="Begin with its best trials.")] = None,
    text: o.Text = None,
    label: o.Label = None,
    domain: o.Domain = None,
    group: o.Group = None,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    header: o.Header = None,
    address: o.Address = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Search for the best hyperparameters, and save the winning model."""
    check_search_budget(trials, repeats, time)
    check_timeout(trial_timeout)
    o.check_first(name, set_, store)
    cluster, address = o.cluster_and_address(cluster, address)
    with timed_from_now():
        result = o.on(cluster).run(
            space, data=data, trials=trials, time=time, name=name, method=method, preset=preset,
            settings=o.settings(set_), repeats=repeats, prune=prune, start_from=start_from,
            text=text, label=label, domain=domain, group=group, encoding=encoding, separator=separator, header=header,
            trial_timeout=trial_timeout, address=address, store=store, progress=True,
        )  # fmt: skip
    emit(result, as_json, lambda summary: print_result(summary, store, cluster))
