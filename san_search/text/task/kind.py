"""The keys and flags with which a text classifier is searched."""

from typing import Any

from pydantic import BaseModel

from san_search.search.task_kinds import TaskKind
from san_search.text.data.read_flags import READ_FLAGS


class TextKeys(BaseModel):
    data: str | None = None
    method: str = ""
    preset: str = ""
    metric: str | list[str] = ""
    #: Each metric of a text model has its own direction, so this can only repeat that.
    mode: str | list[str] = ""
    constraints: dict[str, Any] = {}
    #: This is ignored. A benchmark's tuned values go with its data under any space, and a copy of its file has them.
    tuned: Any = None


TEXT = TaskKind(
    name="text",
    recipe_name="san_search.text.task.recipe:TextRecipe",
    rules_name="san_search.text.training.settings:built_in_rules",
    keys=TextKeys.model_fields,
    flags=("data", "method", "preset", "metric", "mode", "constraints", *READ_FLAGS),
    belonging="is for text models",
    advice="a text model takes the settings objective, threads and trials_per_gpu",
)
