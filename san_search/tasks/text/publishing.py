"""From a chosen training to a model folder, and that model's one score on test."""

from san_search.inference.final_score import score_on_test
from san_search.inference.model import Model, Trained, save
from san_search.record.record import Record, Run
from san_search.settings import Settings, rules_of
from san_search.tasks.text.source import Source
from san_search.training.settings import rules
from san_search.training.validation import ValidationSettings


def own_settings(record: Record, run: Run) -> Settings:
    """Without those that only the search's other methods have."""
    settings = record.settings_of(run)
    known = {"method", *rules(settings["method"]), *rules_of(ValidationSettings)}
    return {key: value for key, value in settings.items() if key in known}


def trained(source: Source, record: Record, run: Run) -> Trained:
    settings = own_settings(record, run)
    return Trained(record.weights(run).read_bytes(), source.examples(settings), settings)


def save_model(source: Source, record: Record, run: Run) -> None:
    made = trained(source, record, run)
    save(record.model(run.key), made.weights, made.examples, made.settings, source.corpus.text_column)


def note_test_scores(source: Source, record: Record, key: str) -> None:
    if key not in (tests := record.facts.get("test", {})):
        record.note(test=tests | {key: score_on_test(Model(record.model(key), source.cache), source.corpus)})
