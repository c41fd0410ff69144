from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.cli.results import print_result
from san_search.search.arguments import check_budget, check_timeout, timed_from_now


def sweep(
    space: o.Space,
    data: o.Data = None,
    seeds: o.SweepSeeds = None,
    max_seeds: o.MaxSeeds = None,
    time: o.Time = None,
    trial_timeout: o.TrialTimeout = None,
    tolerance: o.Tolerance = None,
    name: o.Name = None,
    method: o.Method = None,
    preset: o.Preset = None,
    set_: o.Set = None,
    start_from: o.Base = None,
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
    """Vary one hyperparameter at a time, and say which ones matter."""
    check_budget(seeds, max_seeds, time, tolerance)
    check_timeout(trial_timeout)
    o.check_first(name, set_, store)
    cluster, address = o.cluster_and_address(cluster, address)
    with timed_from_now():
        result = o.on(cluster).sweep(
            space, data=data, seeds=seeds, tolerance=tolerance, name=name, method=method, preset=preset,
            max_seeds=max_seeds, time=time, settings=o.settings(set_), start_from=start_from,
            text=text, label=label, domain=domain, group=group, encoding=encoding, separator=separator, header=header,
            trial_timeout=trial_timeout, address=address, store=store, progress=True,
        )  # fmt: skip
    emit(result, as_json, lambda summary: print_result(summary, store, cluster))
