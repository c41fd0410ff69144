from typing import Annotated, Unpack

from typer import Argument

from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.cli.reading import reads_data
from san_search.cli.results import print_result
from san_search.search.arguments import check_budget, check_timeout, timed_from_now
from san_search.support.errors import InputError
from san_search.text.data.read_flags import ReadFlags


@reads_data
def sweep(
    space: Annotated[
        str | None, Argument(metavar="[SPACE]", help=f"{o.SPACE_HELP} Leave it out to go on with the sweep --name.")
    ] = None,
    data: o.Data = None,
    pairs: o.Pairs = None,
    seeds: o.Seeds = None,
    max_seeds: o.MaxSeeds = None,
    time: o.Time = None,
    trial_timeout: o.TrialTimeout = None,
    tolerance: o.Tolerance = None,
    name: o.Name = None,
    method: o.Method = None,
    preset: o.Preset = None,
    set_: o.Set = None,
    start_from: o.Base = None,
    address: o.Address = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
    **reading: Unpack[ReadFlags],
) -> None:
    """Vary hyperparameters alone or in pairs to find which matter."""
    check_budget(seeds, max_seeds, time, tolerance)
    check_timeout(trial_timeout)
    if space is None and name is None:
        raise InputError("give a SPACE, as in: san-search sweep demo; or the --name of a sweep to go on with")
    o.check_first(name, set_, store)
    with timed_from_now():
        result = o.on(cluster).sweep(
            space, data=data, seeds=seeds, tolerance=tolerance, name=name, method=method, preset=preset,
            max_seeds=max_seeds, time=time, settings=o.settings(set_), start_from=start_from,
            trial_timeout=trial_timeout, pairs=pairs, address=address, store=store, progress=True, **reading,
        )  # fmt: skip
    emit(result, as_json, lambda summary: print_result(summary, store, cluster))
