"""The view of MLflow's UI that a search's link opens. The format is MLflow's own, so a browser test guards it."""

import json

from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.reports.rows import common_space
from san_search.support.internals import of_mlflow
from san_search.tracking.connection import DEFAULT_PORT, is_databricks, is_server, web_address
from san_search.tracking.entries import BEST, BEST_OF_PRUNED, axis, best_name, metric_names, param_name


def view_tag_name(spec: Spec) -> str:
    return f"mlflow.sharedViewState.{spec.id}"


def view_tag(record: Record, spec: Spec, parent: str) -> tuple[str, str]:
    """Return the name and value of the experiment's tag that shows the ranked trials beside parallel coordinates."""
    role = record.main_role
    # MLflow leaves a run out of the chart if it lacks one of the axes.
    score, axes = best_name(spec), common_space(spec.space, [run for run in record.runs[role] if run.params])
    chart = {"uuid": "parallel", "type": "PARALLEL", "metricSectionId": "search", "showAllRuns": True}
    chart |= {"selectedParams": [axis(spec, key) for key in axes], "selectedMetrics": [score]}
    others = [BEST + name for name in metric_names({(key,): key for key in spec.objective.further_metrics})]
    fronts = [
        {"uuid": f"front-{at}", "type": "SCATTER", "metricSectionId": "search", "runsCountToCompare": 100}
        | {"xaxis": {"key": name, "type": "METRIC"}, "yaxis": {"key": score, "type": "METRIC"}}
        for at, name in enumerate(others)
    ]
    scores = [f"metrics.`{name}`" for name in (score, best_name(spec, BEST_OF_PRUNED))]
    state = {
        "searchFilter": f"tags.search_id = '{spec.id}' and tags.role = '{role}'",
        "orderByKey": f"metrics.`{score}`",
        "orderByAsc": spec.objective.mode == "min",
        "selectedColumns": [*scores, *(f"params.`{param_name(key)}`" for key in spec.space), "tags.`state`"],
        "runsExpanded": {parent: True},
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": "search", "name": "Hyperparameters", "display": True, "isReordered": False, "columns": 1}
        ],
        "compareRunCharts": [*([chart] if axes else []), *fronts],
    }
    return view_tag_name(spec), json.dumps(state)


def view_link(uri: str, spec: Spec, experiment: str) -> str | None:
    """Return the link that opens the view, or None for a service whose pages we do not know."""
    options = f"workflowType=machine_learning&viewStateShareKey={spec.id}&compareRunsMode=CHART"
    if is_databricks(uri):
        return f"{of_mlflow.databricks_host(uri)}/ml/experiments/{experiment}/runs?{options}"
    origin = web_address(uri) if is_server(uri) else f"http://127.0.0.1:{DEFAULT_PORT}"
    return origin and f"{origin}/#/experiments/{experiment}/runs?{options}"
