"""YAML as a space is written: numbers such as 1e-4 are numbers, no key stands twice, and aliases cannot blow it up."""

import re
from typing import Any

import yaml

from san_search.errors import InputError

#: Of values, with every alias written out.
MOST_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would keep the last of two equal keys."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        waiting, count = [node], 1
        while waiting:
            if isinstance(current := waiting.pop(), yaml.CollectionNode):
                inner = [it for each in current.value for it in (each if isinstance(each, tuple) else (each,))]
                if (count := count + len(inner)) > MOST_VALUES:
                    problem = f"its aliases make more than {MOST_VALUES:,} values; write the values out"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=current.start_mark)
                waiting += inner
        return super().construct_document(node)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,3}$"), list("-+.0123456789")
)


def read_yaml(where: str, text: bytes) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{where} is not YAML text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{where} nests its lists or mappings too deeply; a space needs only a few levels") from None
    except ValueError as error:  # PyYAML's, on an impossible date.
        raise InputError(f"{where}: {error}") from None
