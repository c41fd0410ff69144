"""MLflow's copy of a record, made in the test's own process."""

from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from san_search.record.record import Record
from san_search.record.store import Store
from san_search.support.patching import environment
from san_search.tracking.mirror import Mirror


def copied(store, name="found"):
    """Copy as a fresh process would. MLflow remembers where each run's files were, and sets a variable."""
    _artifact_repos_cache.clear()
    with environment({}):
        (mirror := Mirror(Record(store / "searches" / name), Store(store))).copy(live=False)
    return mirror
