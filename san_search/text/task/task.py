"""Text classification as a task."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from san_search.execution.task import OnGpu, Resources, Task
from san_search.record.record import Record, Run
from san_search.record.spec import Spec
from san_search.support import user_code
from san_search.support.errors import InputError
from san_search.support.machine import usable_cores
from san_search.support.objective import Epoch, Outcome
from san_search.support.settings import Settings, pick
from san_search.text.data.backbone import Backbone
from san_search.text.data.examples import without_embeddings
from san_search.text.data.idle import RowFacts
from san_search.text.data.pretrained import full_name
from san_search.text.data.splits import SplitSettings, given_dev_rows, split_corpus
from san_search.text.methods.registry import method_class, trained_by
from san_search.text.task.baseline import LinearBaseline
from san_search.text.task.blending import TextBlending
from san_search.text.task.embedding import Embedding
from san_search.text.task.goals import METRICS
from san_search.text.task.hardware import hardware_of
from san_search.text.task.jackknife import RowBlocks
from san_search.text.task.meter import Meter
from san_search.text.task.publishing import TextPublishing
from san_search.text.task.resources import Kind, TextNeeds
from san_search.text.task.search_settings import SearchSettings
from san_search.text.task.source import Source
from san_search.text.task.tuning_cost import trial_seconds
from san_search.text.training.alone import planned_threads
from san_search.text.training.fine_tuning import backbone_of
from san_search.text.training.gpu import gpu_warning, may_have_gpu
from san_search.text.training.idle import idle_settings
from san_search.text.training.scores import OBJECTIVES, best_of
from san_search.text.training.settings import MACHINE_SETTINGS
from trainables.trainer import Work

TRAINER = "san_search.text.task.trainer:TextTrainer"
#: The parts of a training's outcome that its row in a result shows.
REPORTED = [*(objective.metric for objective in METRICS.values()), "dev_accuracy_over_rows", "device", "learnt"]
#: With more rows, an epoch may keep Ray waiting for long, and a training that runs out of memory would end the driver.
MOST_ROWS_IN_DRIVER = 30_000
#: Among a training's changes. It is not `threads`, which a search that starts from this training would take over.
PLANNED_THREADS = "planned_threads"


class TextTask(Task):
    SCHEDULE = (
        "method", "tuned_layers", "epochs", "warmup_epochs", "rplr_epochs", "transfer_epochs", "rplr_start",
        "linear_start", "learning_rate_warmup",
    )  # fmt: skip
    SEEDS = ("seed", "dev_seed")
    CLOSING_SECONDS, STARTING_SECONDS, FIRST_RESULT_SECONDS = 10, 8, 60
    WITHOUT_GPU = "with --set device=cpu"

    def __init__(
        self, source: Source, search: SearchSettings, given: Mapping[str, Any] = {}, tunings: Sequence[Settings] = ()
    ) -> None:
        """Serve a record whose trainings have the settings of `search`.

        The machine settings among `given` override the record's. `tunings` are the values of hyperparameters with
        which a trial may fine-tune an encoder.
        """
        self.source, self._search, self._tunings = source, search, tunings
        self.machine = {key: value for key, value in given.items() if key in MACHINE_SETTINGS}
        self.settings = search.defaults | self.machine
        self.checkpoint_storage = self.settings.get("checkpoint_storage", "")
        self.cpus, self.seeks_gpu = self.settings["threads"], self.settings["device"] != "cpu"
        # Dev rows that the data sets apart itself stay the same in every repeat.
        has_own_dev = given_dev_rows(source.corpus) > 0 and not self.settings.get("dev_seed")
        self.repeat_seeds = ("seed",) if has_own_dev else self.SEEDS
        self.preparation = self._embedding = Embedding(source, search)
        self.baseline = LinearBaseline(source.corpus)
        self._meter, self._expected = Meter(source), dict[str, float]()
        self._needs: TextNeeds | None = None
        self._notes: list[str] = []
        self.publishing = TextPublishing(source, self.settings, self._meter)
        self.blending = TextBlending(source, self._meter) if self.settings.get("blend") else None
        own = list(filter(user_code.is_name, search.by_method))
        self._own_methods = {name: user_code.UserCode.of(name, method_class(name)) for name in own}
        self.code = list(dict.fromkeys(path for name in own for path in user_code.sources(name)))

    def needs(self, machines: list[Resources], on_gpu: OnGpu) -> TextNeeds:
        known = [self.settings, *self._search.by_method.values(), *self.fine_tunings()]
        # A fine-tuning was planned for the CPUs if this machine's GPU has failed its check, though Ray still counts it.
        is_here = len(machines) == 1 and self.settings["device"] == "auto" and may_have_gpu(for_encoder=True)
        if is_here and self.fine_tunings() and not hardware_of((), "auto").gpu:
            machines, self._notes = [{"CPU": machines[0]["CPU"]}], [str(gpu_warning("auto", for_encoder=True))]
        self._needs = TextNeeds([it | self.machine for it in known], self._kind, machines, on_gpu)
        self._embedding.is_remote = len(machines) > 1 or "GPU" in self._needs.to_prepare
        return self._needs

    def resource_notes(self, resources: Resources) -> list[str]:
        return self._notes

    def may_run_in_driver(self, settings: Settings) -> bool:
        """Allow our own methods on a bag of terms or a frozen encoder, if the data is small and no GPU would serve."""
        if user_code.is_name(settings["method"]) or settings.get("tuned_layers") or settings["encoder"] != "mlp":
            return False
        has_encoder = bool(settings.get("pretrained"))
        wants_gpu = self.seeks_gpu and (has_encoder or trained_by(settings).USES_GPU)
        is_small = len(self.source.corpus.table) <= MOST_ROWS_IN_DRIVER and self.cpus <= usable_cores()
        return is_small and self.settings["device"] != "cuda" and not (wants_gpu and may_have_gpu(has_encoder))

    def planned(self, record: Record, run: Run) -> Settings:
        """Give a fine-tuning on a CPU the cores that the search's other trainings would leave idle."""
        settings, is_given = record.settings_of(run), "threads" in record.spec.given or "threads" in self.machine
        if is_given or record.spec.kind != "search" or not (self._needs and settings.get("tuned_layers")):
            return {}
        cores = 1 if self._needs.takes_gpu(settings) else self._needs.most_cpus(settings)
        return {PLANNED_THREADS: planned_threads(cores, _rivals(record, run))}

    def expected_seconds(self, settings: Settings) -> float:
        if not (self._needs and settings.get("tuned_layers")):
            return 0
        if (key := repr(settings)) not in self._expected:
            hardware = hardware_of(self._needs.machines, self.settings["device"])
            self._expected[key] = trial_seconds(self._as_run(settings), self.source.corpus, hardware)
        return self._expected[key]

    def work(self, spec: Spec, run: Run, settings: Settings) -> Work:
        return Work(TRAINER, self._as_run(settings), (self.source.data(settings), self._blocks, *self._sent(settings)))

    def best_of(self, history: Sequence[Epoch]) -> Outcome:
        return dict(best_of(history, OBJECTIVES[self.settings["objective"]].metric))

    def grace_period(self, settings: Settings) -> int:
        """Spare SAN's warm-up, in which the pseudo-labels and their weight do nothing."""
        return settings.get("warmup_epochs", 0) if settings.get("rplr_epochs") and settings["method"] == "san" else 0

    def common_start(self, settings: Settings) -> tuple[int, Settings]:
        # A fine-tuning's learning rate follows the number of all its epochs.
        late = ("lambda_rplr", "rplr_start", *([] if settings.get("tuned_layers") else ["rplr_epochs"]))
        return self.grace_period(settings), {key: value for key, value in settings.items() if key not in late}

    def why_no_effect(self, key: str, trainings: Sequence[tuple[Settings, Outcome]]) -> str | None:
        def reason(settings: Settings, outcome: Outcome) -> str | None:
            is_late = settings["method"] == "san" and key not in self.common_start(settings)[1]
            won_early = is_late and outcome["best_epoch"] < settings["warmup_epochs"]
            early = "the best epoch was always one of the warm-up, which it does not change" if won_early else None
            return idle_settings(settings, self._row_facts).get(key, early)

        reasons = {reason(*each) for each in trainings}
        return reasons.pop() if len(reasons) == 1 else None

    def measures(self, settings: Settings, outcome: Outcome) -> Outcome:
        """Measure a trial that may become the model. A blend is made of refits, which are measured at the end."""
        return {} if self.blending else self._meter.measures(settings, outcome)

    def settings_for(self, spec: Spec, values: Settings) -> Settings:
        return self._search.of_trial(values)

    def params_of(self, spec: Spec, settings: Settings) -> Settings:
        idle = idle_settings(settings, self._row_facts)
        params = {key: value for key, value in super().params_of(spec, settings).items() if key not in idle}
        if (encoder := params.get("pretrained")) is not None:
            # The settings hold the encoder's full name, and the space may have an alias.
            names = spec.space["pretrained"]["choices"]
            params["pretrained"] = next((name for name in names if full_name(name) == encoder), encoder)
        return params

    def fine_tunings(self) -> list[Settings]:
        """Return the settings of each kind of fine-tuning that the record is known to train."""
        found = []
        for values in [{}, *self._tunings]:
            with contextlib.suppress(InputError):
                found.append(self._search.of_trial(values))
        return [settings for settings in found if settings.get("tuned_layers")]

    def _as_run(self, settings: Settings) -> Settings:
        return settings | {"threads": settings.get(PLANNED_THREADS) or settings["threads"]} | self.machine

    def _kind(self, settings: Settings) -> Kind:
        plain = without_embeddings(settings)
        own = settings if settings.get("tuned_layers") else plain
        return Kind(own, partial(self.source.examples, plain), self._sent(own))

    def _sent(self, settings: Settings) -> tuple[user_code.UserCode | Backbone, ...]:
        """Return what a worker may lack: the user's own method, and the encoder to fine-tune."""
        return tuple(it for it in (self._own_methods.get(settings["method"]), backbone_of(settings)) if it)

    @cached_property
    def _row_facts(self) -> RowFacts:
        return RowFacts.of(self.source.corpus, split_corpus(self.source.corpus, pick(SplitSettings, self.settings)))

    @cached_property
    def _blocks(self) -> RowBlocks:
        return RowBlocks.of(self.source.corpus)


def _rivals(record: Record, run: Run) -> int:
    """Return among how many trainings a fine-tuning shares a machine."""
    trials, spec = record.runs["trial"], record.spec
    if run.role == "refit":
        return sum(bool(record.settings_of(trials[it]).get("tuned_layers")) for it in record.facts["blend"]["trials"])
    if run.role != "trial" or spec.settings.get("tuned_layers") or spec.space.get("tuned_layers") != {"choices": [0]}:
        return record.facts["trials"] + record.facts["repeats"]
    # Only listed trials fine-tune, and they leave half of the machine to the others.
    return 2 * max(sum(bool(point.get("tuned_layers")) for point in spec.seeded_trials), 1)
