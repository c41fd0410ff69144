"""The dicts that `run`, `sweep`, `reproduce` and `show` return, and print as JSON."""

from typing import TYPE_CHECKING, NotRequired, Required, TypedDict

from san_search.support.objective import Mode, Objective
from san_search.support.settings import Settings

if TYPE_CHECKING:
    from san_search.analysis.intervals import Bounds
    from san_search.record.dimensions import Dimension
    from san_search.record.facts import Candidate, Changes, DomainWorth, Gain, Standing, VersusBaseline
    from san_search.record.spec import Provenance
    from san_search.reports.advice import AdvisedFinding, AdvisedPair


class _Scored(TypedDict):
    state: str
    params: Settings
    #: The objective at its best epoch.
    score: float | None
    best_epoch: int | None
    #: Why it failed, or that it was stopped by hand.
    reason: str | None
    host: str | None
    epochs: int
    seconds: float
    #: In a search with constraints, whether a complete trial keeps to them.
    feasible: NotRequired[bool | None]
    #: Its place in the plan.
    trial: NotRequired[int]
    origin: NotRequired[str]
    repeat: NotRequired[int]
    varied: NotRequired[str | None]
    column: NotRequired[str]
    target: NotRequired[str]
    #: Of a text model. An accuracy is the mean over domains, unless its name says otherwise.
    dev_accuracy: NotRequired[float | None]
    dev_accuracy_over_rows: NotRequired[float | None]
    dev_micro_f1: NotRequired[float | None]
    dev_macro_f1: NotRequired[float | None]
    dev_log_loss: NotRequired[float | None]
    #: Whether its held-out predictions are better than chance explains.
    learnt: NotRequired[bool | None]
    device: NotRequired[str | None]
    size_mb: NotRequired[float | None]
    latency_ms: NotRequired[float | None]
    #: Of a user's function: all the numbers that it gave at its best epoch.
    metrics: NotRequired[dict[str, float] | None]
    #: Of an Optuna objective: what it gave to `set_user_attr`.
    user_attrs: NotRequired[Settings | None]
    #: Of a table's cell: what was measured, by the table's row.
    measured: NotRequired[dict[str, float] | None]


class Row(_Scored):
    """One training."""

    number: int
    #: Where trials were scored on different rows: how much better it is than the best, on the rows that both have.
    lead: NotRequired[float]


class Chosen(_Scored, total=False):
    """A search's winner, or its baseline. A text model has the test scores once the search has finished."""

    #: `trial`, `baseline` or `blend`. All the other keys describe that one thing.
    kind: Required[str]
    #: The winner has a number only if it is a trial, or a blend of one trial.
    number: Required[int | None]
    model: Required[str | None]
    #: The folder of the files and the checkpoints that the user's own code has left, if there are any.
    folder: str | None
    test_accuracy: float | None
    test_micro_f1: float | None
    test_micro_f1_interval: "Bounds | None"
    test_macro_f1: float | None
    test_log_loss: float | None
    test_calibration_error: float | None
    test_accuracy_interval: "Bounds | None"
    test_accuracy_over_rows: float | None
    test_accuracy_over_rows_interval: "Bounds | None"
    per_domain: dict[str, float]
    pooled_domains: list[str]
    test_rows: int
    test_repeats: int
    test_accuracy_without_repeats: float | None
    test_sharing_a_text: int
    several_labels: bool
    test_per_label: dict[str, dict[str, float]]
    #: Why some or all of the test rows were not scored.
    test_note: str


class BlendMember(TypedDict):
    trial: int
    #: Its share of the weights.
    share: float
    #: By how much the objective improved when it joined.
    added: float
    params: Settings


class BlendSummary(TypedDict):
    members: list[BlendMember]
    #: Its score on the held-out rows that chose it, which is optimistic.
    score: float
    #: For a text model, the number of those rows, and how they were held out: `cross` or `dev`.
    rows: NotRequired[int]
    validation: NotRequired[str]


class FrontTrial(TypedDict):
    number: int
    params: Settings
    #: The value of each objective, by its key.
    scores: dict[str, float | None]


class Overview(TypedDict):
    name: str
    kind: str
    #: The name of its task: `text` or `function`.
    task: str
    state: str
    #: The name of the data, or of the user's function.
    data: str
    created: str
    #: The metric that trainings are ranked by, and how it is ranked, named and shown.
    objective: str
    mode: Mode
    score_label: str
    score_is_percent: bool
    trainings: int
    best_score: float | None


class Listing(TypedDict):
    searches: list[Overview]


class Summary(Overview):
    preset: str
    settings: Settings
    space: dict[str, "Dimension"]
    notes: list[str]
    provenance: "Provenance"
    #: The command that starts the same work anew.
    command: str
    report: str | None
    link: str | None
    mlflow_run: str | None


class SearchSummary(Summary):
    trials: list[Row]
    confirmations: list[Row]
    #: The winner, or the leading trial of a search that has not finished.
    best: Chosen | None
    #: The number of the best trial, even if the baseline beat it. In a blend, that is the first member.
    best_trial: int | None
    #: The winner's gain over trial 0.
    gain: "Gain | None"
    candidates: list["Candidate"]
    baseline: Chosen | None
    versus_baseline: "VersusBaseline | None"
    blend: BlendSummary | None
    leaderboard: list["Standing"]
    domain_worth: NotRequired["DomainWorth | None"]
    models_scored_on_test: int
    #: The hyperparameters whose best value lies at the edge of its range.
    at_edge: list[str]
    #: For those of them that can be widened, the command that does so and goes on.
    widening: dict[str, str]
    #: The values of the trials that `add` has queued and that have not started.
    queued: list[Settings]
    #: What it has cost and may cost, in trainings of the defaults, and whether that is counted in `epochs` or `time`.
    cost: float
    budget: float | None
    cost_in: str
    #: Whether more search is unlikely to pay.
    levelled_off: bool
    #: The trials that no other beats on every objective. With one objective, it is empty.
    front: list[FrontTrial]
    constraints: dict[str, dict[str, float]]
    #: The names of the searches that it has started from.
    earlier: list[str]


class SweepSummary(Summary):
    seeds: int
    tolerance: float | None
    parameters: dict[str, "AdvisedFinding"]
    #: By the two names, as `A,B`.
    pairs: dict[str, "AdvisedPair"]
    runs: list[Row]
    changes: "Changes | None"


class Figure(TypedDict):
    mean: float
    low: float | None
    high: float | None
    repeats: int
    #: Whether it is one fold's own figure.
    fold: NotRequired[bool]


class TableColumn(TypedDict):
    name: str
    #: Whether the papers only cite it.
    cited: bool
    ours: dict[str, Figure]
    published: dict[str, float]


class TableSummary(Summary):
    table: str
    seeds: int
    changed: list[str]
    in_folds: bool
    runs: list[Row]
    measure: str
    rows: list[str]
    columns: list[TableColumn]


class Difference(TypedDict):
    """A model's test accuracy minus that of the first search's model, on the `rows` that are test rows of both."""

    mean: float
    low: float
    high: float
    rows: int
    #: Whether the interval leaves out zero.
    shown: bool


class Pairing(TypedDict, total=False):
    #: In the mean over domains, which are pooled as in the first search.
    difference: Difference | None
    difference_over_rows: Difference | None
    #: Why there is no difference.
    unpaired: str | None


class ReportResult(TypedDict):
    report: str
    #: The files that `export` has written.
    exported: NotRequired[list[str]]


def objective_of(overview: Overview) -> Objective:
    return Objective(overview["objective"], overview["mode"], overview["score_label"], overview["score_is_percent"])
