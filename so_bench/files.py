"""The one place that reads users' text files: encodings, size limits, YAML, JSON and schemas."""

import codecs
import difflib
import gzip
import json
import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from so_bench.errors import FileError

MAX_CONFIG_BYTES = 4 * 2**20
MAX_LOG_BYTES = 2**30
MAX_NESTING = 32
MAX_YAML_NODES = 200_000

_GZIP_MAGIC = b"\x1f\x8b"


class Schema(pydantic.BaseModel):
    """Base of every file format: immutable, finite numbers only, no unknown keys."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, value: Any) -> Any:
        """Match keys whatever their letter case, and say what an unknown one should be."""
        if not isinstance(value, Mapping):
            return value
        known = {
            (field.alias or name).lower(): field.alias or name
            for name, field in cls.model_fields.items()
        }
        result = {}
        for key, item in value.items():
            name = known.get(str(key).strip().lower())
            if name is None:
                raise ValueError(unknown("key", str(key), known.values()))
            if name in result:
                raise ValueError(f"key {key!r} appears twice")
            if (
                isinstance(item, bool)
                and cls.model_fields.get(name, _NO_FIELD).annotation in _NUMBERS
            ):
                raise ValueError(f"{name}: expected a number, got {item}")
            result[name] = item
        return result


_NO_FIELD = pydantic.fields.FieldInfo()
_NUMBERS = (int, float, int | None, float | None)

SchemaT = TypeVar("SchemaT", bound=pydantic.BaseModel)


def unknown(what: str, value: str, choices: Iterable[str]) -> str:
    """Word a complaint about `value`, with the nearest of `choices` and all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(value.lower(), choices, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"unknown {what} {value!r}{hint}; choose from {', '.join(choices)}"


def read_bytes(path: Path, limit_bytes: int = MAX_CONFIG_BYTES, *, head: bool = False) -> bytes:
    """Read a file, gzipped or not. With `head`, stop at `limit_bytes` instead of refusing."""
    if path.exists() and not path.is_file():
        raise FileError(f"{path}: expected a file, found a folder or a device")
    try:
        with path.open("rb") as raw:
            if raw.peek(2)[:2] == _GZIP_MAGIC:
                content = gzip.GzipFile(fileobj=raw).read(limit_bytes + 1)
            elif head or path.stat().st_size <= limit_bytes:
                content = raw.read(limit_bytes + 1)
            else:
                content = None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileError(f"{path}: damaged or cut-off gzip file ({error})") from None
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None
    if content is None or (len(content) > limit_bytes and not head):
        raise FileError(f"{path}: larger than the limit of {limit_bytes // 2**20} MiB")
    return content[:limit_bytes]


def read_text(path: Path, limit_bytes: int = MAX_CONFIG_BYTES, *, head: bool = False) -> str:
    """Read text as editors and spreadsheets save it: UTF-8, UTF-16 or Windows-1252, any line ends."""
    content = read_bytes(path, limit_bytes, head=head)
    if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        text = content.decode("utf-16", errors="replace")
    else:
        try:
            text = content.decode("utf-8-sig", errors="replace" if head else "strict")
        except UnicodeDecodeError:
            text = content.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, limit_bytes: int = MAX_CONFIG_BYTES) -> Any:
    """Parse a JSON file, refusing a key that appears twice."""

    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) != len(pairs):
            keys = [key for key, _ in pairs]
            raise ValueError(f"key {next(k for k in keys if keys.count(k) > 1)!r} appears twice")
        return result

    try:
        return json.loads(read_text(path, limit_bytes), object_pairs_hook=without_duplicates)
    except RecursionError:
        raise FileError(f"{path}: nested too deeply") from None
    except ValueError as error:
        raise FileError(f"{path}: not valid JSON: {error}") from None


class _Loader(yaml.SafeLoader):
    """Safe YAML that reads `1e-3` as a number, `010` as ten, and refuses duplicates and bombs."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._expanded_nodes = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node | None:
        is_alias = self.check_event(yaml.AliasEvent)
        before = self._expanded_nodes
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise yaml.YAMLError(f"nested more than {MAX_NESTING} levels deep")
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias counts as all it stands for; one to an unfinished node is endless.
        self._expanded_nodes += self._sizes.get(id(node), MAX_YAML_NODES) if is_alias else 1
        self._sizes.setdefault(id(node), self._expanded_nodes - before)
        if self._expanded_nodes > MAX_YAML_NODES:
            raise yaml.YAMLError(f"more than {MAX_YAML_NODES} values")
        if isinstance(node, yaml.MappingNode) and not is_alias:
            _refuse_duplicate_keys(node)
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
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    list("-+0123456789."),
)


def read_yaml(path: Path) -> Any:
    """Parse a YAML file."""
    try:
        return yaml.load(read_text(path), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise FileError(f"{path}:{line} not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise FileError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None


def check_format(content: Any, newest: int, origin: object) -> None:
    """Refuse a file from a later release, before its unknown keys confuse the message."""
    number = content.get("format") if isinstance(content, Mapping) else None
    if isinstance(number, int) and number > newest:
        raise FileError(
            f"{origin}: format {number} is newer than this so_bench reads ({newest}); upgrade so_bench"
        )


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
    elif problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message = f"{message[0].lower()}{message[1:]}, got {problem['input']!r:.60}"
    return f"{where.lstrip('.')}: {message}" if where else str(message)
