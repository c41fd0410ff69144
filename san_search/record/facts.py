"""What may change as a record is extended: its budget and its result."""

from typing import Any, NotRequired, TypedDict


class Gain(TypedDict):
    """How much better the winner is than the defaults. It is positive for a lower loss too."""

    mean: float
    low: float | None
    high: float | None
    #: Whether the interval lies above zero.
    shown: bool


class Candidate(TypedDict):
    trial: int
    #: Its score over its `repeats` on fresh seeds.
    mean: float | None
    repeats: int
    #: Whether a fresh seed gave the very same scores, so that it was not repeated further.
    steady: NotRequired[bool]


class Choice(TypedDict):
    """The best of the trials that were confirmed, and its gain over trial 0."""

    trial: int
    gain: Gain | None
    candidates: list[Candidate]


class VersusBaseline(TypedDict):
    """The scores of the best trial and of the baseline, on the same dev rows, that decided between them."""

    trial: float
    baseline: float
    #: The number of confirmations that the trial's score is the mean of. With 0, both are their first scores.
    repeats: int


class Confirmed(TypedDict):
    """What the confirmations showed, whether the best `trial` or the baseline won."""

    trial: int
    candidates: list[Candidate]
    #: It is None without a baseline, and in searches before format 3.
    versus_baseline: VersusBaseline | None


class BlendChoice(TypedDict):
    """The members of a blend, and the `candidates` that they were chosen from, by their trials' numbers."""

    key: str
    trials: list[int]
    candidates: list[int]
    #: Whether any of them is shown to have learnt, allowing for their number.
    learnt: bool
    #: Their weights and held-out scores, as the model's folder has them.
    blend: dict[str, Any]


class DomainWorth(TypedDict):
    """How much better ridge is with a part for each domain than as one pooled model, or as a model for each domain."""

    #: The trial whose features all three have.
    trial: int
    domain_weight: float
    #: The held-out rows on which they are compared, and the score there with the parts.
    rows: int
    score: float
    over_pooled: Gain
    over_separate: Gain


class Standing(TypedDict):
    """A line of the leaderboard: the best training of one family, which is a method with its kind of features."""

    family: str
    role: str
    number: int
    score: float
    #: How many held-out rows that score is of.
    rows: int | None
    #: How much better it is than the best of those that held out the most rows, on the rows that both held out.
    lead: NotRequired[float]
    train_seconds: float
    #: For 1,000 rows on the CPU, with their features and embeddings.
    predict_seconds: float | None
    #: The family's share of the blend's weights, and by how much its members improved the objective as they joined.
    share: float | None
    added: float | None


class Shift(TypedDict):
    before: float
    after: float
    #: The interval of the change.
    low: float
    high: float
    moved: bool


class VerdictChange(TypedDict):
    before: str
    after: str
    beyond_noise: bool


class Changes(TypedDict):
    """How a sweep differs from the `previous` one."""

    previous: str
    changed: bool
    data_changed: bool
    score: Shift | None
    #: By hyperparameter, the values that were as good as the best `before` and `after`.
    best_ranges: dict[str, dict[str, list[Any]]]
    verdicts: dict[str, VerdictChange]
    #: Whether the scores are read as percentages.
    percent: bool


class Occasion(TypedDict):
    """What one sweep of a schedule has found."""

    sweep: str
    created: float
    #: The base's mean, and the ends of its interval.
    score: list[float | None]
    #: For each hyperparameter and pair: its effect, the upper bound on that, and its verdict.
    effects: dict[str, tuple[float | None, float | None, str]]


class Facts(TypedDict, total=False):
    #: stopped, finished or failed.
    state: str
    #: A search's budget. What its space asked for is kept too, to tell when the file has been changed.
    trials: int
    space_trials: int
    space_budget: float | None
    seconds: float | None
    #: The cost of so many trainings of the defaults, and whether cost is counted in worker time and not in epochs.
    budget: float | None
    costs_time: bool
    #: The repeats of each finalist. With `racing`, that is their upper limit.
    repeats: int
    racing: bool
    prune: bool
    #: Whether the user's code has been seen to train longer for a pause, so that no further trial pauses.
    outlasts_pauses: bool
    #: How many of a trial's first results say nothing of its end, or the name of the setting that holds that number.
    grace_period: int | str | None
    #: The `name` of one of Optuna's samplers, with its arguments. It is None for our own.
    sampler: dict[str, Any] | None
    #: The earlier searches of which it is unknown on which rows they chose, so that there can be no test score.
    unknown_rows: list[str]
    #: The seconds after which a training fails.
    trial_timeout: float
    #: The keys of the trainings that had reported nothing when the time ran out.
    silent: list[str]
    #: A digest of the user's code as its last start found it.
    code: str
    #: The fields of the spec that have changed with its space. `Record.spec` has them already.
    revised: dict[str, Any]
    #: Read these two through `record.winner`, which knows the earlier formats too.
    winner: dict[str, Any]
    confirmed: Confirmed
    blend: BlendChoice
    leaderboard: list[Standing]
    #: Each complete trial's `lead`, by its number, if the trials have held out different rows.
    leads: dict[str, float]
    domain_worth: DomainWorth | None
    #: The number of trainings and the winner's key, as they were when the leaderboard was made.
    reviewed: list[Any]
    #: The test scores of each published training, by its key.
    test: dict[str, Any]
    #: A sweep's or a table's budget. Without a `tolerance`, it follows from the size of the scores.
    seeds: int
    #: With `--seeds auto`, the numbers of repeats after which the scores are looked at. `seeds` is the last.
    looks: list[int] | None
    tolerance: float | None
    #: The tolerances that single hyperparameters and pairs have in its place.
    own_tolerances: dict[str, float]
    #: The pairs of hyperparameters that a sweep varies together.
    pairs: list[list[str]]
    #: By hyperparameter, the sets of values with identical scores for which the task knows a reason, with that reason.
    no_effect: dict[str, list[tuple[list[Any], str]]]
    changes: Changes
    #: The earlier sweeps of its schedule.
    history: list[Occasion]
