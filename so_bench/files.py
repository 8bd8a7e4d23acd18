"""The one place that reads users' text files: encodings, size limits, YAML, JSON and schemas."""

import difflib
import gzip
import json
import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

import pydantic
import yaml
from bs4 import UnicodeDammit

from so_bench.errors import FileError

MAX_CONFIG_BYTES = 2**20
MAX_JSON_LOG_BYTES = 64 * 2**20
MAX_LOG_BYTES = 512 * 2**20
MAX_NESTING = 32
MAX_YAML_NODES = 20_000

# Tried in this order where there is no byte order mark. Latin-1 takes the five bytes that
# Windows-1252 lacks, so no statistical guesser is ever asked: those misread short files.
_ENCODINGS = ("utf-8", "windows-1252", "latin-1")
_ZERO_BYTES = "; it holds zero bytes, like UTF-16 without a byte order mark: save it as UTF-8"
_YAML_HINTS = {"'\\t'": "; use spaces, not tabs", "'`'": "; remove the Markdown fence"}
_GZIP_MAGIC = b"\x1f\x8b"
# Their values are names, even where they look like a number or a yes: 007, 1.10, on.
_TEXT_KEYS = (
    "name",
    "calibration",
    "mjcf",
    "urdf",
    "servo",
    "ros_name",
    "mjcf_joint",
    "mjcf_tool_site",
)
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"
# Text pasted from a web page brings no-break and zero-width spaces, which nobody can see.
_PLAIN_SPELLING = {
    "\r\n": "\n",
    "\r": "\n",
    "\N{NO-BREAK SPACE}": " ",
    "\N{NARROW NO-BREAK SPACE}": " ",
    "\N{ZERO WIDTH SPACE}": "",
    "\N{ZERO WIDTH NO-BREAK SPACE}": "",
    "\N{MINUS SIGN}": "-",
}

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # It warns of every empty file.


class Schema(pydantic.BaseModel):
    """Base of every file format: immutable, finite numbers only, no unknown keys."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, value: Any) -> Any:
        """Match keys whatever their letter case, and say what an unknown one should be."""
        if not isinstance(value, Mapping):
            return value
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        spellings = {name.lower(): name for name in fields}
        result = {}
        for key, item in value.items():
            name = spellings.get(str(key).strip().lower())
            if name is None:
                raise ValueError(_unknown_key(key, item, fields))
            if name in result:
                raise ValueError(f"key {key!r} appears twice")
            annotation = fields[name].annotation
            if _holds_yes_or_no(item) and _is_numeric(annotation):
                raise ValueError(f"{name}: expected a number, got {item}")
            if not isinstance(item, list | tuple | None) and _is_list(annotation):
                item = [item]  # noqa: PLW2901 (one value needs no brackets)
            result[name] = _as_listed(item, annotation)
        return result


def _holds_yes_or_no(item: object) -> bool:
    values = item.values() if isinstance(item, dict) else item if isinstance(item, list) else [item]
    return bool in map(type, values)


def _is_numeric(annotation: object) -> bool:
    return annotation in (int, float) or any(map(_is_numeric, get_args(annotation)))


def _is_list(annotation: object) -> bool:
    """Whether it is a tuple of any length, or an optional one."""
    choices = get_args(annotation) if get_origin(annotation) is UnionType else (annotation,)
    return any(... in get_args(choice) for choice in choices)


def _as_listed(item: object, annotation: object) -> object:
    """One of a fixed list of choices, spelt as in the list."""
    if not isinstance(item, str) or get_origin(annotation) is not Literal:
        return item
    choices = {str(choice).lower(): choice for choice in get_args(annotation)}
    return choices.get(item.strip().lower(), item)


def _unknown_key(key: object, item: object, known: Iterable[str]) -> str:
    if item is None and str(key).isdigit():  # YAML splits {a: 1,5} at the comma.
        return f"stray '{key}'; write a decimal point, not a decimal comma"
    return unknown("key", str(key), known)


SchemaT = TypeVar("SchemaT", bound=pydantic.BaseModel)


def unknown(what: str, value: str, choices: Iterable[str]) -> str:
    """Word a complaint about `value`, with the nearest of `choices` and all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(value[:80].lower(), choices, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"unknown {what} {value[:80]!r}{hint}; choose from {', '.join(choices)}"


def read_bytes(path: Path, limit_bytes: int = MAX_CONFIG_BYTES, *, head: bool = False) -> bytes:
    """Read a file, gzipped or not. With `head`, stop at `limit_bytes` instead of refusing."""
    try:
        if path.exists() and not path.is_file():
            raise FileError(f"{path}: expected a file, found a folder, a pipe or a device")
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
            if head:
                return stream.read(limit_bytes)
            # Seeking measures a gzipped file without keeping what it unpacks.
            size_bytes = raw.seek(0, 2) if stream is raw else stream.seek(limit_bytes + 1)
            if size_bytes > limit_bytes:
                raise FileError(f"{path}: larger than the limit of {limit_bytes / 2**20:g} MiB")
            stream.seek(0)
            return stream.read(size_bytes)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileError(f"{path}: damaged or cut-off gzip file ({error})") from None
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None


def read_text(path: Path, limit_bytes: int = MAX_CONFIG_BYTES, *, head: bool = False) -> str:
    """Read text as editors and spreadsheets save it, and give it plain spaces and line ends."""
    content = read_bytes(path, limit_bytes, head=head)
    if head and len(content) == limit_bytes:
        content = _whole_characters(content)
    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""
    for fancy, plain in _PLAIN_SPELLING.items():
        text = text.replace(fancy, plain)
    return text.removesuffix("\x1a")  # the end mark that `copy` leaves on Windows


def _whole_characters(head: bytes) -> bytes:
    """Cut a file's start where no character is split. Steps of 4 bytes suit UTF-16 and -32 too."""
    ends = range(len(head) // 4 * 4, 0, -4)
    return head[: next((end for end in ends if head[end - 4 : end].isascii()), 0)]


def read_json(path: Path, limit_bytes: int = MAX_CONFIG_BYTES) -> Any:
    """Parse a JSON file, refusing a key that appears twice."""
    text = read_text(path, limit_bytes)
    try:
        content = json.loads(text, object_pairs_hook=_without_duplicates)
    except RecursionError:
        raise FileError(f"{path}: {_TOO_DEEP}") from None
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        hint = _json_hint(text, error.pos)
        raise FileError(f"{path}: line {error.lineno}: not valid JSON: {problem}{hint}") from None
    except ValueError as error:
        raise FileError(f"{path}: not valid JSON: {error}") from None
    level = [content]
    for _ in range(MAX_NESTING):
        values = (each.values() if isinstance(each, dict) else each for each in _containers(level))
        level = _containers(item for items in values for item in items)
    if level:
        raise FileError(f"{path}: {_TOO_DEEP}")
    return content


def _containers(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, (dict, list))]


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) != len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"key {key!r} appears twice")
    return result


def _json_hint(text: str, position: int) -> str:
    around = text[max(position - 40, 0) : position + 2]
    if "\0" in around:
        return _ZERO_BYTES
    if position >= len(text):
        return "; the file is empty or cut off"
    if text[position] in "/#`":
        return "; remove the comment or Markdown fence"
    if re.search(r",\s*[]}]", around):
        return "; remove the comma before the closing bracket"
    if re.search(r"\d,\d.?$", around):
        return "; write a decimal point, not a decimal comma"
    return ""


class _Loader(yaml.SafeLoader):
    """Safe YAML without its traps. Duplicate keys and bombs are refused.

    `1e-3` is a number, `010` is ten, and a date or a name is the text that was typed.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._expanded_nodes = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        is_alias = self.check_event(yaml.AliasEvent)
        before = self._expanded_nodes
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise yaml.YAMLError(_TOO_DEEP)
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias counts as all it stands for; one to an unfinished node is endless.
        self._expanded_nodes += self._sizes.get(id(node), MAX_YAML_NODES) if is_alias else 1
        self._sizes.setdefault(id(node), self._expanded_nodes - before)
        if self._expanded_nodes > MAX_YAML_NODES:
            raise yaml.YAMLError(f"more than {MAX_YAML_NODES} values")
        if isinstance(node, yaml.MappingNode) and not is_alias:
            _refuse_duplicate_keys(node)
        is_name = isinstance(index, yaml.ScalarNode) and index.value.lower() in _TEXT_KEYS
        if is_name and isinstance(node, yaml.ScalarNode) and not node.tag.endswith(":null"):
            return yaml.ScalarNode("tag:yaml.org,2002:str", node.value, node.start_mark)
        return node

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        if ":" in node.value:  # YAML 1.1 would read 1:30 as 90
            return str(node.value)
        if re.fullmatch(r"[-+]?[0-9]+", node.value):  # and 010 as 8
            return int(node.value)
        return int(self.construct_yaml_int(node))


def _refuse_duplicate_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"key {key.value!r} appears twice", problem_mark=key.start_mark
                )
            seen.add(key.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    # Few digits, so that a baseline's digest, such as 1234567e89012345, stays text.
    re.compile(r"^[-+]?(\d{1,9}|\d+\.\d*|\.\d+)[eE][-+]?\d{1,3}$"),
    list("-+0123456789."),
)


def read_yaml(path: Path) -> Any:
    """Parse a YAML file."""
    try:
        return yaml.load(read_text(path), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        hint = "".join(text for sign, text in _YAML_HINTS.items() if sign in str(error.problem))
        raise FileError(f"{path}:{line} not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, LookupError, TypeError) as error:  # as from `!!bool x`
        hint = _ZERO_BYTES if "#x0000" in str(error) else ""
        raise FileError(f"{path}: not valid YAML: {' '.join(str(error).split())}{hint}") from None


def check_format(content: Any, newest: int, origin: object) -> None:
    """Refuse a file from a later release, before its unknown keys confuse the message."""
    number = lower_keys(content).get("format") if isinstance(content, Mapping) else None
    if isinstance(number, int) and number > newest:
        raise FileError(
            f"{origin}: format {number} is newer than this so_bench reads ({newest}); "
            "upgrade so_bench"
        )


def lower_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """For looking keys up whatever their letter case."""
    return {str(key).strip().lower(): value for key, value in mapping.items()}


def parse(schema: type[SchemaT], content: Any, origin: object) -> SchemaT:
    """Validate `content`, naming `origin` and each bad field in the error."""
    if not isinstance(content, Mapping):
        found = "nothing" if content is None else f"a {type(content).__name__}"
        raise FileError(f"{origin}: expected keys and values, found {found}")
    try:
        return schema.model_validate(content)
    except pydantic.ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()[:5]]
        raise FileError(f"{origin}: {'; '.join(problems)}") from None


def _describe(problem: Any) -> str:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "missing"
    elif problem["type"] != "value_error" and problem["input"] is None:
        message = "is empty; give a value"
    elif problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message = f"{message[0].lower()}{message[1:]}, got {problem['input']!r:.60}"
        if re.fullmatch(r"[-+]?\d+,\d+", str(problem["input"])):
            message += "; write a decimal point, not a decimal comma"
    return f"{where.lstrip('.')}: {message}" if where else str(message)
