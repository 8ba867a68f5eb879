"""Turns YAML 1.2 into plain data and back, keeping each key's line and each number's spelling.

The YAML parser is slow, so a scenario that is too large for it is written and read as JSON, which is YAML too.
"""

import io
import itertools
import json
import re
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, YAMLError, events

from netemu.core.errors import BadInput, Key
from netemu.core.limits import LIMITS, within_limit

NESTING, ALIASED = "levels of YAML nesting", "values reached through YAML aliases"
YAML_BYTES = "bytes in a scenario file that is not JSON"


class TypedInt(int):
    """An int that remembers its spelling, so that 007 can still be a sensor's label."""

    text: str


class TypedFloat(float):
    text: str


class Reader:
    """A YAML reader that records each key's line in `lines`. After an error, `line` is the line at fault."""

    def __init__(self) -> None:
        self.lines: dict[Key, int] = {}
        self.line = 1
        self._yaml = YAML(typ="safe", pure=True)
        self._seen: set[int] = set()
        self._aliased = 0

    def read(self, text: bytes | str) -> Any:
        if len(text) > LIMITS[YAML_BYTES]:
            return self._read_json(text)
        try:
            self._refuse_deep(text)
            node = self._yaml.compose(text)
            return None if node is None else self._plain(node, ())
        except (YAMLError, AssertionError) as error:  # ruamel asserts the version of a %YAML line.
            mark = getattr(error, "problem_mark", None)
            self.line = mark.line + 1 if mark else self.line
            unnamed = "it is not UTF-8 text" if isinstance(error, YAMLError) else "its %YAML version is unknown"
            problem = getattr(error, "problem", None) or unnamed
            hint = "; put text with % or {braces} in quotes" if re.search("'%'|<scalar>|'[{]'", problem) else ""
            hint = "; YAML indents with spaces, not tabs" if "'\\t'" in problem else hint
            raise BadInput(f"this is not valid YAML: {problem}{hint}") from None

    def _read_json(self, text: bytes | str) -> Any:
        """Reads a large scenario as JSON, without recording the keys' lines."""
        try:
            return json.loads(text, parse_float=_typed_float, object_pairs_hook=_without_repeats)
        except BadInput:
            raise
        except (ValueError, RecursionError) as error:
            self.line = getattr(error, "lineno", 1)
            raise BadInput(f"{len(text):,} is past the limit of {LIMITS[YAML_BYTES]:,} {YAML_BYTES}") from None

    def _refuse_deep(self, text: bytes | str) -> None:
        """Refuses deep nesting before the parser's `compose`, which recurses, can overflow the stack."""
        depth = 0
        for event in YAML(typ="safe", pure=True).parse(text):
            self.line = event.start_mark.line + 1
            depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
            within_limit(NESTING, depth)

    def _plain(self, node: Node, key: Key) -> Any:
        self.line = self.lines.setdefault(key, node.start_mark.line + 1)
        self._aliased += id(node) in self._seen
        self._seen.add(id(node))
        if len(key) > LIMITS[NESTING] or self._aliased > LIMITS[ALIASED]:
            within_limit(NESTING, len(key))
            within_limit(ALIASED, self._aliased)
        if not str(node.tag).startswith("tag:yaml.org,2002:") or "python" in str(node.tag):
            raise BadInput(f"the tag {node.tag} means nothing here; put a value that starts with ! in quotes", *key)
        if isinstance(node, ScalarNode):
            return self._scalar(node, key)
        if not isinstance(node, MappingNode):
            if _has_decimal_commas(node.value):
                raise BadInput("write decimals with a point, as in [0.5, 1.5]", *key)
            return [self._plain(item, (*key, index)) for index, item in enumerate(node.value)]
        merged, mapping = {}, {}
        for name, value in node.value:
            self.line = name.start_mark.line + 1
            if not isinstance(name, ScalarNode):
                raise BadInput("a key must be a plain word; text with {braces} needs quotes", *key)
            name.value = _join_surrogates(name.value)
            if name.value == "<<" and isinstance(value, MappingNode):
                merged.update(self._plain(value, key))
                continue
            if name.value in mapping:
                raise BadInput(f"stands twice; the first is on line {self.lines[*key, name.value]}", *key, name.value)
            self.lines[*key, name.value] = self.line
            mapping[name.value] = self._plain(value, (*key, name.value))
        return {**merged, **mapping}

    def _scalar(self, node: ScalarNode, key: Key) -> Any:
        kind = str(node.tag).rpartition(":")[2]
        if kind not in ("int", "float", "bool", "null"):
            return _join_surrogates(node.value)
        try:
            value = self._yaml.constructor.construct_object(node)
        except (ValueError, KeyError):
            raise BadInput(f"{node.value[:40]!r} cannot be read as {kind}", *key) from None
        if kind in ("int", "float"):
            value = (TypedInt if kind == "int" else TypedFloat)(value)
            value.text = node.value
        return value


def _join_surrogates(text: str) -> str:
    """Joins the two halves in which JSON escapes a character such as an emoji, as the parser leaves them apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _typed_float(text: str) -> TypedFloat:
    value = TypedFloat(text)
    value.text = text
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for name, value in pairs:
        if name in mapping:
            raise BadInput(f"the key {name!r} stands twice in one mapping")
        mapping[name] = value
    return mapping


def _has_decimal_commas(items: list[Node]) -> bool:
    """Tells whether a list looks like [0,5, 1,5]: two or more pairs of integers with no space within a pair."""
    if len(items) < 4 or len(items) % 2 or not all(str(item.tag).endswith(":int") for item in items):
        return False
    tight = [after.start_mark.index - before.end_mark.index == 1 for before, after in itertools.pairwise(items)]
    return all(tight[::2]) and not any(tight[1::2])


def write_yaml(data: dict[str, Any]) -> str:
    """Returns the data as text that `Reader` accepts: YAML, or JSON where that would be too large."""
    as_json = "{\n" + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in data.items()) + "\n}\n"
    if len(as_json) > LIMITS[YAML_BYTES]:
        return as_json
    as_yaml = _as_yaml(data)
    return as_yaml if len(as_yaml.encode()) <= LIMITS[YAML_BYTES] else as_json


def _as_yaml(data: dict[str, Any]) -> str:
    yaml, out = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width, yaml.allow_unicode = None, 110, True
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, out)
    return re.sub(r" +\n", "\n", out.getvalue())
