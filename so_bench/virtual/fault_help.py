"""The list of faults in `so-bench virtual --help`, made from the table that defines them."""

import textwrap
from collections.abc import Iterator

from so_bench.rig.calibration import ARM_JOINTS
from so_bench.virtual.fault_kinds import GROUPS, Choice, Kind, Number

_WIDTH = 76  # click indents it, to fit 80 columns
_LEGEND = """\b
Write a fault as KIND,KEY=VALUE,... In the list below:
  deg=2     is a key with its default. With choices a|b, a is the default.
  kg=*      must be given.
  [amps]    may be left out.
  joint     is a joint's name, or all. The defaults shown are an SO arm's.
  at        is when it begins, in seconds after the port's first request.
  for       is how many seconds it lasts. By default it is always there.
  rate      is its probability, for each reply or request."""


def describe_faults() -> str:
    """Paragraphs for click, which keeps the lines of one that starts with a backspace."""
    paragraphs = [_LEGEND]
    for title, kinds in GROUPS.items():
        lines = (line for name, kind in kinds.items() for line in _describe(name, kind))
        paragraphs.append("\n".join(("\b", f"{title}:", *lines)))
    return "\n\n".join(paragraphs)


def _describe(name: str, kind: Kind) -> Iterator[str]:
    apart = {k: rule for k, rule in kind.keys.items() if isinstance(rule, Choice) and rule.meaning}
    words = [_key(key, rule) for key, rule in kind.keys.items() if key not in apart]
    if kind.joint:
        joint = ARM_JOINTS[kind.joint - 1] if isinstance(kind.joint, int) else kind.joint
        words.append(f"joint={joint}")
    words += [f"[{key}]" for key in kind.timing_keys]
    yield from _entry(" ".join((name, *words)), kind.effect, indent=2)
    for key, rule in apart.items():
        yield from _entry(_key(key, rule), rule.meaning, indent=6)


def _entry(heading: str, text: str, indent: int) -> Iterator[str]:
    hanging = " " * (indent + 4)
    for part, first in ((heading, " " * indent), (text, hanging)):
        yield from textwrap.wrap(part, _WIDTH, initial_indent=first, subsequent_indent=hanging)


def _key(key: str, rule: Number | Choice) -> str:
    if rule.required:
        return f"{key}=*"
    if isinstance(rule, Number):
        return f"[{key}]" if rule.default is None else f"{key}={rule.default:g}"
    options = "|".join(sorted(rule.options, key=lambda option: option != rule.default))
    return f"{key}={options}" if rule.default else f"[{key}={options}]"
