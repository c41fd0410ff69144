"""What `--help` says of every command."""

import pytest

from san_search.text.data.read_flags import READ_FLAGS
from tests.cli.in_process import cli, commands

COMMANDS = commands()
READ_DATA = {"run", "sweep", "reproduce", "train", "inspect", "predict", "evaluate", "schedule add"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_argument_is_explained_and_the_flags_for_reading_data_stand_together(name):
    assert not [parameter.name for parameter in COMMANDS[name].params if not parameter.help]
    section = cli(*name.split(), "--help").stdout.partition("Reading data")[2]
    listed = [line.split()[0] for line in section.splitlines() if line.startswith("  --")]
    assert listed == (["--" + flag.replace("_", "-") for flag in READ_FLAGS] if name in READ_DATA else [])


@pytest.mark.parametrize("group", [[], ["schedule"]])
def test_no_summary_of_a_command_is_cut_off(group):
    summaries = cli(*group, "--help").stdout.partition("Commands:")[2]
    assert summaries and "..." not in summaries
