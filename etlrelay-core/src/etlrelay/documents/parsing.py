"""Safe YAML: one document, no repeated keys, and a bound on the work that a file can cause."""

import codecs
import re
from collections.abc import Hashable
from decimal import Decimal
from math import isfinite
from typing import TYPE_CHECKING, Any, BinaryIO

import yaml

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 100_000
"""Counted with every alias expanded, which is what defeats an alias bomb."""
_BYTES_PER_VALUE = 100
"""A long string counts as one more value for every this many characters."""
_LONGEST_NUMBER = 1000
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels; flatten it, or close a bracket"

if TYPE_CHECKING:
    _SafeLoader = yaml.SafeLoader
else:
    _SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_text(stream: BinaryIO) -> str:
    """Decode a YAML file of at most `MAX_BYTES`, in UTF-8 or in UTF-16 with a byte-order mark."""
    data = b""
    while len(data) <= MAX_BYTES and (more := stream.read(MAX_BYTES + 1 - len(data))):
        data += more
    if len(data) > MAX_BYTES:
        raise yaml.MarkedYAMLError(
            problem=f"the file is larger than the limit of {MAX_BYTES:,} bytes; "
            "is it a data file rather than a pipeline?"
        )
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start)
        raise _error("this is not UTF-8 text; save the file as UTF-8", _start_of(line)) from None


def parse(text: str, *, modern: bool | None = False) -> tuple[Any, yaml.Node | None]:
    """Return the document's value and syntax tree, or raise `yaml.MarkedYAMLError`.

    Scalars follow YAML 1.2 if `modern`, or else 1.1. With None, the file's `version` decides.
    """
    try:
        _check_limits(text)
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position)
        raise _error("YAML cannot hold control characters", _start_of(line)) from None
    except yaml.scanner.ScannerError as error:
        # The scanner looks ahead of the events, and may meet libyaml's own limit first.
        if "nesting depth" in str(error.problem):
            raise _error(_TOO_DEEP, error.problem_mark) from None
        raise
    loader = _Loader(text)
    root = loader.get_single_node()
    if modern or (modern is None and _has_later_version(root)):
        loader = _ModernLoader(text)
        root = loader.get_single_node()
    return (None if root is None else loader.construct_document(root)), root


def _has_later_version(root: yaml.Node | None) -> bool:
    pairs = root.value if isinstance(root, yaml.MappingNode) else ()
    return any(key.value == "version" and value.value in list("23456789") for key, value in pairs)


def _check_limits(text: str) -> None:
    """Check depth and size on the parser's events, without recursing or expanding aliases."""
    count = 0
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor and first count
    deepest = [0]  # the greatest depth reached in the document, and in each open collection
    anchored: dict[str | None, tuple[int, int]] = {}  # how many values, and how many levels
    for event in yaml.parse(text, _SafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            weight = 1 + len(event.value) // _BYTES_PER_VALUE
            anchored[event.anchor] = weight, 0
            count += weight
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _error("an alias cannot stand inside its own anchor", event.start_mark)
            values, levels = anchored.get(event.anchor, (1, 0))
            count += values
            deepest[-1] = max(deepest[-1], len(opened) + levels)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            deepest.append(len(opened))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), depth = opened.pop(), deepest.pop()
            anchored[anchor] = count - start, depth - len(opened)
            deepest[-1] = max(deepest[-1], depth)
        if deepest[-1] > MAX_DEPTH:
            raise _error(_TOO_DEEP, event.start_mark)
        if count > MAX_VALUES:
            limit = f"the limit of {MAX_VALUES:,}, counting aliases in full"
            raise _error(f"more values than {limit}; split the file", event.start_mark)


class _Loader(_SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._checked: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Keys merged in with `<<` may be overridden, so look before the first merge only.
        if node not in self._checked:
            self._checked.add(node)
            self._refuse_repeats([key for key, _ in node.value])
        super().flatten_mapping(node)

    def _refuse_repeats(self, keys: list[yaml.Node]) -> None:
        lines: dict[object, int] = {}
        for node in keys:
            key = "<<" if node.tag.endswith(":merge") else self.construct_object(node, deep=True)
            if not isinstance(key, Hashable):
                fault = "unhashable key: a list or mapping cannot be a key"
                fix = "if this is text such as {{name}}, quote it"
                raise _error(f"{fault}; {fix}", node.start_mark)
            if key in lines:
                fault = f"duplicate key {key!r}, first given on line {lines[key]}"
                raise _error(f"{fault}; remove one", node.start_mark)
            lines[key] = node.start_mark.line + 1

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.rpartition(":")[2]
        # Decoding a very long number takes quadratic time.
        if kind in ("int", "float") and len(node.value) > _LONGEST_NUMBER:
            fault = f"this number is longer than the limit of {_LONGEST_NUMBER:,} characters"
        else:
            try:
                return super().construct_object(node, deep)
            except (ValueError, LookupError, AttributeError, TypeError, ArithmeticError):
                fault = f"this is not a valid {kind}"
        raise _error(f"{fault}; if it is text, quote it", node.start_mark)


class _ModernLoader(_Loader):
    """YAML 1.2's core schema, in which `NO`, `on`, `12:30` and dates are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        for key, value in node.value if node.flow_style else ():
            # `{type: decimal(12,2)}` is valid YAML for the two keys `type` and `2)`.
            if value.value == "" and value.tag.endswith(":null"):
                fix = "if it is the rest of a value with a comma in it, quote the value"
                raise _error(f"this key has no value; {fix}", key.start_mark)
        super().flatten_mapping(node)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        return int(node.value, 0 if node.value.startswith(("0o", "0x")) else 10)

    def construct_yaml_float(self, node: yaml.ScalarNode) -> Any:
        """Keep a number as text if a float would lose digits, so that it can be read exactly."""
        number = super().construct_yaml_float(node)
        is_exact = not isfinite(number) or Decimal(repr(number)) == Decimal(node.value)
        return number if is_exact else node.value


_ModernLoader.add_constructor("tag:yaml.org,2002:float", _ModernLoader.construct_yaml_float)
_ModernLoader.add_constructor("tag:yaml.org,2002:int", _ModernLoader.construct_yaml_int)
for _kind, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?((\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))"
    r"|\.(nan|NaN|NAN)",
    "merge": r"<<",
}.items():
    _regex = re.compile(rf"(?:{_pattern})\Z")
    _ModernLoader.add_implicit_resolver(f"tag:yaml.org,2002:{_kind}", _regex, None)


def _start_of(line: int) -> yaml.Mark:
    return yaml.Mark("<file>", 0, line, 0, None, 0)


def _error(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.constructor.ConstructorError(problem=problem, problem_mark=mark)
