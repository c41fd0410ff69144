"""YAML as a space is written: `1e-4` is a number and `no` a word, no key is repeated, and aliases are bounded."""

import re
from typing import Any

import yaml

from san_search.support.errors import InputError

#: A document may hold this many values once every alias is expanded.
MOST_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a repeated key, of which PyYAML would silently keep the last."""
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


# PyYAML follows YAML 1.1, in which `no` is false, `010` is 8, `1:30` is 90 and `2024-01-31` is a date.
_Loader.yaml_implicit_resolvers = {}
for kind, pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]*|0x[0-9a-fA-F]+)",
    "float": r"[-+]?((\d[\d_]*\.\d*|\.\d+)([eE][-+]?\d{1,3})?|\d+[eE][-+]?\d{1,3}|\.(inf|Inf|INF|nan|NaN|NAN))",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(f"({pattern})$"), None)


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
    except ValueError as error:  # PyYAML raises this for a value that does not fit its tag.
        raise InputError(f"{where}: {error}") from None
