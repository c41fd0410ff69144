"""Each private name that we use must still be there, and still do what we use it for."""

import inspect
import re
from types import SimpleNamespace

import pytest
import ray
from ray._private import services, worker
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import ObjectLostError, RayActorError
from ray.job_submission import JobSubmissionClient

from san_search.support.internals import of_ray
from tests.helpers import ROOT


def test_no_other_source_file_uses_a_mock_or_a_private_name_of_these_libraries():
    libraries = "(ray|optuna|torch)"
    pattern = rf"unittest|\b{libraries}(\.\w+)*\._(?!_)|\b(study|trial|_client)\._|from {libraries}\S* import _"
    files = [path for package in ("san_search", "trainables") for path in (ROOT / package).rglob("*.py")]
    using = {path.parent.name for path in files if re.search(pattern, path.read_text())}
    assert using == {"internals"}


@pytest.mark.ray
def test_ray_has_the_head_resource_the_temp_folder_and_its_token(ray_of_the_module):
    assert of_ray.HEAD in ray.cluster_resources()
    assert "/san-" in worker.global_worker.node.get_temp_dir_path()
    assert callable(of_ray.AuthenticationTokenLoader.instance().reset_cache)
    started = {name for name, found in worker.global_worker.node.all_processes.items() if found}
    assert {"raylet", "gcs_server"} <= started and not started & {"monitor", "dashboard", "log_monitor"}


def test_ray_looks_up_what_we_replace_each_time_that_it_needs_it():
    assert "ray._private.utils.set_sigterm_handler(" in inspect.getsource(worker.init)
    assert "print_to_stdstream(" in inspect.getsource(worker.listen_error_messages)
    assert "ray_constants.ENABLE_RAY_CLUSTER" in inspect.getsource(services)
    with of_ray.silent_deaths(), of_ray.single_machine():
        assert worker.print_to_stdstream("anything") is None and not of_ray.ray_constants.ENABLE_RAY_CLUSTER


def test_tune_takes_a_lost_result_for_a_death():
    seen = []
    manager = SimpleNamespace(_failed_actor_ids=set(), _cleanup_actor=lambda tracked_actor: None)
    actor = SimpleNamespace(actor_id=1, _on_error=lambda actor, exception: seen.append(exception))
    task = SimpleNamespace(_tracked_actor=actor, _on_error=None)
    with of_ray.losses_as_deaths():
        RayActorManager._actor_task_failed(manager, task, ObjectLostError("0" * 56, None, ""))
    assert [type(each) for each in seen] == [RayActorError]
    with pytest.raises(RuntimeError, match="unexpected exception"):
        RayActorManager._actor_task_failed(manager, task, ObjectLostError("0" * 56, None, ""))


def test_rays_ssh_options_and_dashboard_requests():
    options = " ".join(of_ray.ssh_options("my-key", 7, ProxyCommand="my-proxy"))
    assert all(part in options for part in ("-i my-key", "ProxyCommand=my-proxy", "BatchMode=yes", "ConnectTimeout=7"))
    inspect.signature(JobSubmissionClient._do_request).bind(None, "GET", "/path", params={}, stream=True)
