"""Ray's private names by which a function asks for its trial. Ray is changed only if the function imports it."""

import os
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import wrapt

#: Tune's functions pass their calls to the variable `_session` of this module.
MODULE = "ray.train._internal.session"
_current: Any = None


def set_session(session: object) -> None:
    """Let this object answer `tune.report` and its kin, or nothing if it is None."""
    global _current
    _current = session
    _install(sys.modules.get(MODULE))


def answer_for_the_worker(granted: Callable[[Any], Mapping[str, float]]) -> None:
    """Let Ray tell a function its resources, as it would inside a worker. `granted` reads them from the session."""

    def resources(_: object = None) -> dict[str, float]:
        return {kind: amount for kind, amount in (granted(_current) if _current else {}).items() if amount}

    def patch(ray: Any) -> None:
        ray.runtime_context.RuntimeContext.get_assigned_resources = resources
        ray.get_gpu_ids = lambda: os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if "GPU" in resources() else []

    wrapt.register_post_import_hook(patch, "ray")


def _install(module: ModuleType | None) -> None:
    if module:
        vars(module)["_session"] = _current


wrapt.register_post_import_hook(_install, MODULE)
