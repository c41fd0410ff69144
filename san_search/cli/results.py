"""A record's result, for people."""

import shlex

from san_search.cli.options import flags
from san_search.cli.printing import facts, table
from san_search.reports.results import Summary

LISTED_TRIALS = 5


def print_result(summary: Summary, store: str | None, cluster: str | None, listed: int = LISTED_TRIALS) -> None:
    from san_search.reports.views import view_of

    view = view_of(summary)
    view.store_flags = flags(cluster, store)
    printed = view.printed(listed)
    print(f"\n{summary['name']}: a {summary['kind']} on {summary['data']}, {summary['state']}\n")
    for headings, *rows in printed.tables:
        table(headings, rows)
    if printed.text:
        print(printed.text)
    facts([*printed.facts, *(("warning", warning) for warning in view.warnings())])
    if summary["report"]:
        facts([("report", summary["report"])])
    if link := summary["link"]:
        serve = shlex.join(["san-search", "ui", summary["name"]]) + flags(cluster, store)
        facts([("compare", link)])
        if "//127.0.0.1:5000/" in link:
            facts([("", f"served by: {serve}")])
