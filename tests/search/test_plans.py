import math
import time

import numpy as np
import pytest

import san_search
from san_search.analysis.winner import choose_winner
from san_search.execution.time_limit import VirtualClock
from san_search.record.record import JOURNAL, Record
from san_search.record.trial_folder import CHECKPOINT
from san_search.search.pruning import WHOLE_TRIALS, Pruner
from san_search.support.errors import InputError
from san_search.text.task.resources import gpu_bytes, trials_that_fit
from tests.helpers import reviews, setup, write_space
from tests.playing import planned, play, request


def peaked(run):
    """Best at λ_rplr = 0.01, and the same at every epoch."""
    return [0.9 - 0.02 * abs(math.log10(run.params["lambda_rplr"]) + 2)] * 6


def test_trial_0_is_the_preset_and_the_sampler_finds_the_peak(store):
    with planned(store, trials=40) as plan:
        play(plan, peaked)
    trials = plan.record.runs["trial"]
    assert list(trials[0].params.values()) == [1e-4, 0.9, 1, 0.01, "domain"]
    assert np.mean([run.score for run in trials[-10:]]) > np.mean([run.score for run in trials[1:11]]) + 0.01


def test_a_resumed_search_repeats_no_sample_and_prunes_at_once_by_its_history(store):
    with planned(store, settings={"warmup_epochs": 2}) as plan:
        play(plan, lambda run: [0.9] * 6, WHOLE_TRIALS)
        cut_short = plan.next_run(1)
    with (store / "searches/made" / JOURNAL).open("a") as journal:
        journal.write('{"op_code": 5, "wor')
    with planned(store) as plan:
        assert [run.params for run in plan.unfinished()] == [cut_short.params]
        play(plan, lambda run: [0.5] * 6, 4)
    trials = Record(plan.record.folder).runs["trial"]
    assert [run.state for run in trials] == ["COMPLETE"] * WHOLE_TRIALS + ["PRUNED"] * 4
    assert len({run.params["lambda_adv"] for run in trials}) == len(trials)


def test_the_pruner_spares_a_slow_start_and_the_dip_and_stops_what_stays_behind():
    pruner, good = Pruner(), [0.6, 0.8, 0.83, 0.7, 0.82, 0.85, 0.86, 0.86, 0.86]
    for _ in range(WHOLE_TRIALS):
        assert pruner.rule() is None
        pruner.add(good)

    def stop(curve):
        return next((epochs for epochs in range(1, 10) if pruner.rule()(max(curve[:epochs]), epochs, 9)), None)

    assert stop([0.5, 0.5, 0.84, 0.5, 0.6, 0.86, 0.87, 0.87, 0.87]) is None
    assert stop([0.6, 0.8, 0.83, 0.7, 0.8, 0.8, 0.8, 0.8, 0.8]) == 6
    assert stop([0.5] * 9) == 3


def test_the_winner_is_picked_on_fresh_shared_seeds_not_on_its_lucky_trial(store):
    def curve(run):
        if run.role == "trial":
            return {3: [0.99], 5: [0.95], 7: None}.get(run.number, [0.8])
        repeat, trial = run.place["repeat"], run.place["trial"]
        return [0.8 + 0.02 * repeat + 0.001 * (repeat * trial % 2) + 0.03 * (trial == 5)]

    with planned(store) as plan:
        play(plan, curve)
        result = choose_winner(plan.record, plan.finisher.candidates())
    assert [each["trial"] for each in result["candidates"]] == [0, 3, 5] and result["trial"] == 5
    assert result["gain"]["shown"] and 0.025 < result["gain"]["low"] < 0.031 < result["gain"]["high"] < 0.035
    seeds = [(run.changes["seed"], run.changes["dev_seed"]) for run in plan.record.runs["confirmation"]]
    assert sorted(seeds) == sorted([(1, 1), (2, 2), (3, 3)] * 3) and len(plan.record.runs["trial"]) == 16


@pytest.mark.parametrize(
    ("budget", "later", "trials", "confirmations"), [(2050, 100, 14, 6), (850, 300, 2, 0), (150, 100, 1, 0)]
)
def test_a_time_budget_holds_with_the_confirmations(store, budget, later, trials, confirmations):
    """Trial 0 takes 100 s, and every other training `later`."""
    clock = VirtualClock()
    with planned(store, trials=1000, seconds=budget, started=0, clock=clock) as plan:
        plan.task.publishing = None
        play(plan, lambda run: [0.8] * (100 if run.key == "trial-0" else later))
    assert clock.now <= budget
    assert (plan.record.facts["trials"], len(plan.record.runs["confirmation"])) == (trials, confirmations)


def test_only_the_best_trials_weights_stay_on_disk(store):
    def curve(run):
        plan.record.files(run).write(CHECKPOINT, b"")
        return [run.number / 100]

    with planned(store, repeats=0) as plan:
        play(plan, curve)
    assert sorted(plan.record.folder.glob("*/*")) == [it.parent for it in sorted(plan.record.folder.glob("*/*/*"))]
    assert {it.parent.name for it in plan.record.folder.glob("*/*/made-up")} == {f"trial-{n}" for n in (0, 13, 14, 15)}


def test_a_sweep_trains_its_base_once_a_repeat_pairs_its_seeds_and_extends(store, tmp_path):
    space = write_space(
        tmp_path / "s.yaml", {"gamma": {"choices": [0.5, 0.9]}, "sigma_init": {"low": 0.01, "high": 100, "log": True}}
    )
    for seeds in (2, 3):
        with planned(store, space, "sweep", seeds=seeds) as plan:
            play(plan, lambda run: [0.8])
    repeats = [[run for run in plan.record if run.place["repeat"] == repeat] for repeat in (1, 2, 3)]
    expected = [(0.9, 0.127), (0.5, 0.127), *((0.9, sigma) for sigma in (0.01, 0.1, 1, 10, 100))]
    assert all([tuple(run.params.values()) for run in runs] == expected for runs in repeats)
    assert [len({str(run.changes) for run in runs}) for runs in (*repeats, plan.record)] == [1, 1, 1, 3]


def test_from_seeds_a_search_with_the_best_trials_and_a_sweep_with_the_winner(store, tmp_path):
    with planned(store, repeats=0, prune=False) as plan:
        play(plan, peaked)
        plan.record.note(result=choose_winner(plan.record, plan.finisher.candidates()))
    winner = plan.standings.ranked[0].params
    narrow = write_space(
        tmp_path / "s.yaml", {"lambda_rplr": {"low": 1e-5, "high": 1}, "gamma": {"low": 0.1, "high": 0.2}}
    )
    search, _ = request(store, narrow, start_from=["made"]).describe()
    assert search.earlier_trials[0] == {"lambda_rplr": winner["lambda_rplr"], "gamma": 0.2}
    assert search.seeds_used >= 1000
    sweep, _ = request(store, kind="sweep", start_from=["made"]).describe()
    assert winner.items() <= sweep.settings.items()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": "dropout"}, "space.gamma was .*, and is now not given"),
        ({"data": reviews(labelled=61)}, "the data was .* 180 rows.* is now .* 182 rows"),
        ({"settings": {"dropout": 0.123}}, "dropout was .*, and is now 0.123"),
        ({"kind": "sweep"}, "is a search, not a sweep"),
    ],
)
def test_a_change_under_an_old_name_is_refused_with_the_difference(store, tmp_path, change, message):
    def open_it(kind="search", key="gamma", **rest):
        with planned(store, write_space(tmp_path / "s.yaml", {key: {"low": 0.5, "high": 0.9}}), kind, **rest):
            pass

    open_it()
    open_it(settings={"threads": 2})
    with pytest.raises(InputError, match=message):
        open_it(**change)


def test_a_second_writer_is_told_who_holds_the_search(store):
    with planned(store), pytest.raises(InputError, match=r"being run by process \d+"), planned(store):
        pass


def test_gpu_shares_follow_a_trials_memory_and_the_cpus():
    _, settings, examples = setup()
    small, large = (
        gpu_bytes(examples, settings | {"first_hidden": width, "second_hidden": width}) for width in (8, 16_000)
    )
    assert large - small == pytest.approx(6 * 4 * 2 * 16_000**2, rel=0.1)
    wide = gpu_bytes(examples, settings | {"first_hidden": 8, "second_hidden": 8, "batch_size": 50_000})
    assert wide - small > 2 * 50_000 * 3 * len(examples.bags.ids) / len(examples.bags) * 16
    assert [trials_that_fit(needed, 80e9, 16, settings) for needed in (small, large, 1e12)] == [16, 4, 1]


def test_auto_seeds_repeat_only_what_is_unclear_and_go_on_after_a_stop(store, tmp_path):
    """Gamma matters at once. The noise of the dropout's points needs more repeats to be shown small."""
    space = write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5, 0.9]}, "dropout": {"choices": [0.2, 0.4]}})

    def curve(run):
        noise = 0.006 * (-1) ** run.place["repeat"] * (run.params["dropout"] == 0.2)
        return [0.7 + 0.1 * run.params["gamma"] + noise + run.place["repeat"] % 3 / 1e4 * run.params["gamma"]]

    with planned(store, space, "sweep", seeds="auto") as plan:
        play(plan, curve, 17)
    with planned(store, space, "sweep", seeds=None) as plan:
        play(plan, curve)
    found, varied = san_search.show("made"), [run.place["varied"] for run in plan.record]
    gamma, dropout = found["parameters"].values()
    assert (gamma["verdict"], gamma["seeds"], varied.count("gamma")) == ("matters", 5, 5)
    assert dropout["verdict"] == "flat" and 5 < dropout["seeds"] == varied.count("dropout") == varied.count(None) < 40
    assert found["seeds"] == dropout["seeds"] and "--seeds auto --max-seeds 40" in found["command"]


@pytest.mark.parametrize(("budget", "repeats"), [({"max_seeds": 6}, 6), ({"seconds": 3}, 1)])
def test_auto_seeds_stop_at_their_maximum_or_their_time(store, tmp_path, budget, repeats):
    space = write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5, 0.9]}})
    with planned(store, space, "sweep", seeds="auto", started=0, clock=VirtualClock(), **budget) as plan:
        play(plan, lambda run: [0.8 + 0.02 * (-1) ** run.place["repeat"] * (run.params["gamma"] == 0.5)])
    assert len(plan.runs) == 2 * repeats and san_search.show("made")["parameters"]["gamma"]["verdict"] == "unclear"
    assert bool(plan.remarks()) == ("seconds" in budget)


def test_time_alone_extends_a_finished_search_or_says_why_not(store):
    """Each made-up training takes a second."""
    with planned(store, trials=3, repeats=2) as plan:
        play(plan, lambda run: [0.8])
        plan.record.note(state="finished")
    with planned(store, trials=None, repeats=None, seconds=1, started=time.monotonic()) as plan:
        assert plan.next_run(1) is None and "the time allowed no new trial" in plan.remarks()[0]
    with planned(store, trials=None, repeats=None, seconds=1000, started=time.monotonic()) as plan:
        assert plan.next_run(1).key == "trial-3" and not plan.remarks()


def test_a_search_in_which_all_failed_starts_over(store):
    with planned(store, trials=2) as plan:
        play(plan, lambda run: None)
        plan.record.note(state="failed")
    with planned(store, trials=None, repeats=0) as again:
        play(again, lambda run: [0.8])
    assert [run.state for run in Record(plan.record.folder)] == ["COMPLETE"] * 2
    assert again.record.spec.id != plan.record.spec.id
