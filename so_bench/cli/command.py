"""Warns of each option that a command line gives in vain. `CaseMaker` knows a recording's."""

import sys
from collections.abc import Iterator, Mapping

import typer
from typer.core import TyperCommand, TyperOption

Given = Mapping[str, list[str]]  # each option's values, in their order

_OF_A_GRAPH = ("--namespace", "--rerun", "--rviz", "--plotjuggler", "--realtime", "--pin")


class Command(TyperCommand):
    """Only a warning, since scripts override an option by adding it again."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        words = list(args)  # the parser uses its list up
        rest = super().parse_args(ctx, args)
        given = self._given(words)
        for warning in (*_overridden(given), *_moot(self.name, given)):
            print(f"warning: {warning}", file=sys.stderr)
        return rest

    def _given(self, args: list[str]) -> Given:
        options = {
            flag: each
            for each in self.params
            if isinstance(each, TyperOption)
            for flag in each.opts
        }
        given: dict[str, list[str]] = {}
        words = iter(args)
        while (word := next(words, "--")) != "--":
            flag, is_joined, value = word.partition("=")
            if option := options.get(flag):
                if not (is_joined or option.is_flag):
                    value = next(words)
                values = given.setdefault(flag, [])
                values += [] if option.multiple else [value]
        return given


def _overridden(given: Given) -> Iterator[str]:
    for flag, values in given.items():
        if lost := [each for each in dict.fromkeys(values) if each != values[-1]]:
            yield (
                f"ignored {flag} {' and '.join(map(repr, lost))}: it takes one value, so only the "
                f"last counts, {values[-1]!r}"
            )


def _moot(command: str | None, given: Given) -> Iterator[str]:
    has_port = any(given.get("--port", ())[-1:])
    rules = (
        (has_port, ("--seed",), "it is for the run's own virtual rig, not for one behind --port"),
        ("--bag" in given, (*_OF_A_GRAPH, "--seed"), "--bag judges a run that is over"),
        (
            "--dry-run" in given,
            (*_OF_A_GRAPH, "--out", "--network", "--remote", "--adapter-latency"),
            "--dry-run starts no run",
        ),
        (command == "replay" and "--live" not in given, ("--namespace",), "it needs --live"),
        (command in ("predict", "export"), ("--calibration",), "no encoder counts are involved"),
    )
    for applies, flags, reason in rules:
        if applies and (ignored := [flag for flag in flags if flag in given]):
            yield f"ignored {', '.join(ignored)}: {reason}"
