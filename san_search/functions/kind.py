"""The keys and flags with which a user's function is searched."""

from typing import Any

from pydantic import BaseModel

from san_search.search.task_kinds import TaskKind


class FunctionKeys(BaseModel):
    """Each is also a flag, which takes the place of the space's key."""

    trainable: str
    metric: str = ""
    mode: str = ""
    resources: dict[str, Any] = {}


FUNCTION = TaskKind(
    name="function",
    recipe_name="san_search.functions.recipe:FunctionRecipe",
    marker="trainable",
    keys=FunctionKeys.model_fields,
    flags=FunctionKeys.model_fields,
    belonging="goes with trainable",
    advice="give your function what it needs under settings",
)
