"""A flag that holds one value is refused when it is repeated, in every command."""

import pytest

import san_search
from san_search.cli.options import settings
from san_search.support.errors import InputError
from tests.cli.in_process import commands

COMMANDS = commands()


def parse(name, *arguments):
    return COMMANDS[name].make_context(name, list(arguments)).params


@pytest.mark.parametrize("name", COMMANDS)
def test_no_flag_drops_a_value(name):
    options = [it for it in COMMANDS[name].params if it.param_type_name == "option"]
    for flag in (it.opts[0] for it in options if not it.is_flag and not it.multiple):
        with pytest.raises(InputError, match=f"^{flag}.* takes one value and is given 2 times; "):
            parse(name, flag, "1", f"{flag}=2")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--domain site --domain language", "keep one"),
        ("--header --no-header", "--header/--no-header takes one value"),
    ],
)
def test_the_refusal_says_what_to_do(flags, message):
    with pytest.raises(InputError, match=message):
        parse("inspect", "rows.csv", *flags.split())


def test_repeats_that_drop_nothing_are_taken():
    found = parse("run", "--set", "a=1", "--set", "b=2", "--set", "a=1", "--json", "--json", "--text", "--text")
    assert settings(found["set_"]) == {"a": "1", "b": "2"}
    assert (found["as_json"], found["text"]) == (True, ["--text"])


def test_a_setting_takes_one_value():
    with pytest.raises(InputError, match="--set gives dropout two values"):
        settings(["dropout=0.1", "dropout = 0.2"])


@pytest.mark.parametrize("role", ["domain", "group"])
def test_a_list_of_columns_from_python_is_refused(tmp_path, role):
    (tmp_path / "rows.csv").write_text("text,label,a,b\nIt works,good,x,y\n")
    with pytest.raises(InputError, match=f"{role}= takes one column"):
        san_search.inspect(tmp_path / "rows.csv", **{role: ["a", "b"]})
