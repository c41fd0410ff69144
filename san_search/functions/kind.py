"""The keys and flags with which a user's own code is searched."""

from typing import Any

from pydantic import BaseModel

from san_search.search.task_kinds import TaskKind


class FunctionKeys(BaseModel):
    """Each is also a flag, which takes the place of the space's key."""

    trainable: str = ""
    command: str | list[Any] = []
    metric: str | list[str] = ""
    mode: str | list[str] = ""
    constraints: dict[str, Any] = {}
    resources: dict[str, Any] = {}
    stop: dict[str, float] = {}
    reuse_actors: bool = True


FUNCTION = TaskKind(
    name="function",
    recipe_name="san_search.functions.recipe:FunctionRecipe",
    markers=("trainable", "command"),
    translators=("san_search.functions.tune_space:translate", "san_search.functions.wandb_sweep:translate"),
    keys=FunctionKeys.model_fields,
    flags=FunctionKeys.model_fields,
    belonging="goes with trainable or command",
    advice="give your function what it needs under settings",
)
