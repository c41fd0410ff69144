"""The class of every command. It refuses a repeated flag, and lists each group of flags under its own heading."""

from collections import Counter, defaultdict
from typing import Any

from typer.core import TyperCommand, TyperOption

from san_search.support.errors import InputError

_ADVICE = {"--data": "put the files into one folder, and give the folder"}


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated flag, whose earlier values typer would silently drop."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and _holds_one_value(option):
                flag = "/".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{flag} takes one value and is given {times} times; {_ADVICE.get(flag, 'keep one')}")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Group the flags by their help panels, which typer does only when it draws the help with rich."""
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, {"Arguments": [], "Options": []})
        for parameter in self.get_params(ctx):
            heading = (parameter.rich_help_panel or "Options") if isinstance(parameter, TyperOption) else "Arguments"
            if line := parameter.get_help_record(ctx):
                sections[heading].append(line)
        for heading, lines in sections.items():
            if lines:
                with formatter.section(heading):
                    formatter.write_dl(lines)


def _holds_one_value(option: TyperOption) -> bool:
    """Return whether a repeat would drop a value. That of a switch does not, unless it has an opposite."""
    return bool(option.secondary_opts) if option.is_flag else not option.multiple
