"""The view of MLflow's UI that a search's link opens. The format is MLflow's own, so a browser test guards it."""

import json

from san_search.record.spec import Spec
from san_search.tracking.entries import axis, best_name


def view_tag(spec: Spec, role: str, parent: str) -> tuple[str, str]:
    """The experiment's tag: the search's trials, best first, beside parallel coordinates of its hyperparameters."""
    score, always = best_name(spec), [key for key, dimension in spec.space.items() if "when" not in dimension]
    chart = {"uuid": "parallel", "type": "PARALLEL", "metricSectionId": "search", "showAllRuns": True}
    chart |= {"selectedParams": [axis(spec, key) for key in always], "selectedMetrics": [score]}
    state = {
        "searchFilter": f"tags.search_id = '{spec.id}' and tags.role = '{role}'",
        "orderByKey": f"metrics.`{score}`",
        "orderByAsc": spec.objective.mode == "min",
        "selectedColumns": [f"metrics.`{score}`", *(f"params.`{key}`" for key in spec.space), "tags.`state`"],
        "runsExpanded": {parent: True},
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": "search", "name": "Hyperparameters", "display": True, "isReordered": False, "columns": 1}
        ],
        "compareRunCharts": [chart] if spec.space else [],
    }
    return f"mlflow.sharedViewState.{spec.id}", json.dumps(state)


def view_path(spec: Spec, experiment: str) -> str:
    options = f"workflowType=machine_learning&viewStateShareKey={spec.id}&compareRunsMode=CHART"
    return f"/#/experiments/{experiment}/runs?{options}"
