"""The refusal of a repeated flag, whose earlier values typer would silently drop."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from san_search.support.errors import InputError

_ADVICE = {
    "--text": "join the columns into one in the file, and name that column",
    "--label": "a model predicts one column, so train a model for each",
    "--data": "put the files into one folder, and give the folder",
}


class CommandWithoutRepeats(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and _holds_one_value(option):
                flag = "/".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{flag} takes one value and is given {times} times; {_ADVICE.get(flag, 'keep one')}")
        return super().parse_args(ctx, args)


def _holds_one_value(option: TyperOption) -> bool:
    """A switch such as --json loses nothing by a repeat, unless it has an opposite such as --no-header."""
    return bool(option.secondary_opts) if option.is_flag else not option.multiple
