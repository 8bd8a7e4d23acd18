"""A user's MJCF files as text, in which attributes change and every other byte stays.

MuJoCo's writer would drop the comments, includes and layout. An XML library would refuse files
that MuJoCo reads, such as those with `--` in a comment or a Latin-1 degree sign.
"""

import html
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from so_bench.errors import FileError
from so_bench.files import read_bytes

_MAX_BYTES = 64 * 2**20
_MARKUP = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<[?!].*?>|</.*?>|<\s*([\w:.-]+)(?:"[^"]*"|'[^']*'|[^'">])*>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s*([\w:.-]+)\s*=\s*("[^"]*"|'[^']*')""")
_FOLDERS = ("meshdir", "texturedir")
# The setting that gives the folder of each kind of asset.
_FOLDER_OF = dict.fromkeys(("mesh", "hfield", "skin", "flexcomp"), "meshdir") | {
    "texture": "texturedir"
}


@dataclass(eq=False)
class Tag:
    """An element's opening tag. `text` is what will be written in its place."""

    kind: str
    span: tuple[int, int]
    text: str
    inside: tuple[str, ...]  # the kinds of the elements around it, also in other files
    opens: "File | None" = None  # what an <include> or a <model> brings in

    @property
    def attributes(self) -> dict[str, str]:
        return {name: html.unescape(value[1:-1]) for name, value in _ATTRIBUTE.findall(self.text)}

    def set(self, **values: str | None) -> None:
        """Change attributes where they stand, and add the new ones last. None removes one."""
        for name, value in values.items():
            found = list(_ATTRIBUTE.finditer(self.text))
            old = next((each for each in found if each[1] == name), None)
            quoted = f'"{html.escape(value or "")}"'
            if old:
                (start, end), new = (old.span(), "") if value is None else (old.span(2), quoted)
            else:
                start = end = len(self.text[:-1].removesuffix("/").rstrip())
                new = "" if value is None else f" {name}={quoted}"
            self.text = self.text[:start] + new + self.text[end:]


class File:
    """An MJCF file, and through its tags the files that it includes or attaches.

    Give it only a file that MuJoCo has read, since it checks nothing.
    """

    def __init__(
        self, path: Path, main: "File | None" = None, inside: tuple[str, ...] = ()
    ) -> None:
        self.path, self.main = path.absolute(), main or self
        self._text = read_bytes(path, _MAX_BYTES).decode(errors="surrogateescape")
        self._tags: list[Tag] = []
        around: list[str] = []
        for found in _MARKUP.finditer(self._text):
            if found[0].startswith("</"):
                around.pop()
            elif found[1]:
                self._tags.append(Tag(found[1], found.span(), found[0], (*inside, *around)))
                around += [] if found[0].endswith("/>") else [found[1]]
        for tag in self._tags:
            if tag.kind in ("include", "model") and (name := tag.attributes.get("file")):
                file = _find(name, self.main.path.parent, self.path.parent)
                if tag.kind == "include":
                    tag.opens = File(file, self.main, tag.inside)
                elif file.suffix.lower() == ".xml":
                    tag.opens = File(file)

    def tags(self) -> Iterator[Tag]:
        """In MuJoCo's order, with those of included files."""
        for tag in self._tags:
            yield tag
            if tag.kind == "include" and tag.opens:
                yield from tag.opens.tags()

    def files(self) -> Iterator["File"]:
        """Itself, and all that it includes or attaches."""
        yield self
        for tag in self._tags:
            yield from tag.opens.files() if tag.opens else ()

    def copied_to(self, out: Path) -> dict[Path, str]:
        """The texts to write, by path: `out`, and beside it a copy of each other changed file.

        They refer to the meshes, textures and unchanged files where those are.
        """
        copies = _Copies(Path(os.path.normpath(out.absolute())))
        self._copy(copies, copies.out, copies.out.parent)
        return copies.texts

    def _copy(self, copies: "_Copies", to: Path | None, home: Path) -> Path:
        """Returns where this file is to be read. `home` will hold its main file."""
        if self.main is self and to is None and not any(each._is_edited() for each in self.files()):
            return self.path
        tags = [Tag(**vars(tag)) for tag in self._tags]
        old = self.main._folders()
        # A folder that stays as it is written must still lead to the same place.
        is_moved = home.resolve() != self.main.path.parent.resolve()
        targets = {}
        for tag in tags:
            folder = old.get(_FOLDER_OF.get(tag.kind, ""))
            for key, name in tag.attributes.items():
                if key.startswith("file"):
                    target = _find(name, folder or self.main.path.parent, self.path.parent)
                    target = tag.opens._copy(copies, None, home) if tag.opens else target
                    targets[tag, key] = (name, target, folder or home)
                elif tag.kind == "compiler" and key in (*_FOLDERS, "assetdir") and is_moved:
                    tag.set(**{key: _relative(self.main.path.parent / name, home, name)})
        if self.main is self and is_moved:
            unstated = {_FOLDER_OF.get(tag.kind, "") for tag in self.tags() if "file" in tag.text}
            unstated &= set(_FOLDERS) - self._stated_folders().keys()
            if unstated:
                added = Tag("compiler", (0, 0), "<compiler/>", ())
                added.set(**dict.fromkeys(sorted(unstated), _relative(self.path.parent, home)))
                tags[0].text += added.text

        def misled(own_folder: Path) -> list[tuple[Tag, str]]:
            return [
                reference
                for reference, (name, target, folder) in targets.items()
                if _find(name, folder, own_folder).resolve() != target.resolve()
            ]

        if to is None and self._with(tags) == self._text and not misled(self.path.parent):
            return self.path
        for tag, key in misled(home):
            tag.set(**{key: _relative(*targets[tag, key][1:])})
        return copies.add(to, self.path, self._with(tags))

    def _is_edited(self) -> bool:
        return self._with(self._tags) != self._text

    def _with(self, tags: list[Tag]) -> str:
        parts, done = [], 0
        for tag in tags:
            parts += [self._text[done : tag.span[0]], tag.text]
            done = tag.span[1]
        return "".join(parts) + self._text[done:]

    def _stated_folders(self) -> dict[str, str]:
        stated = {}
        for given in (tag.attributes for tag in self.tags() if tag.kind == "compiler"):
            for key in _FOLDERS:
                if key in given or "assetdir" in given:
                    stated[key] = given.get(key, given.get("assetdir", ""))
        return stated

    def _folders(self) -> dict[str, Path]:
        stated = self._stated_folders()
        return {key: self.path.parent / _slashed(stated.get(key, "")) for key in _FOLDERS}


@dataclass
class _Copies:
    out: Path
    texts: dict[Path, str] = field(default_factory=dict)

    def add(self, to: Path | None, source: Path, text: str) -> Path:
        """Two files of one name, from different folders, get different names."""
        name = source.name
        while to is None or self.texts.setdefault(to, text) != text:
            to, name = self.out.with_name(f"{self.out.stem}.{name}"), f"other.{name}"
        return to


def _slashed(name: str) -> str:
    return name.replace("\\", "/")


def _find(name: str, folder: Path, own_folder: Path) -> Path:
    """As MuJoCo looks: in the folder that the main file gives, then beside the file that asks."""
    first, second = folder / _slashed(name), own_folder / _slashed(name)
    return second if not first.exists() and second.exists() else first


def _relative(target: Path, folder: Path, written: str = "") -> str:
    """MuJoCo cancels `..` against the name before it, so links must not be followed."""
    return written if Path(written).is_absolute() else os.path.relpath(target, folder)


def refuse_to_overwrite(file: File, paths: list[Path]) -> None:
    for path in paths:
        if path.exists() and any(path.samefile(each.path) for each in file.files()):
            raise FileError(f"{path} is part of the MJCF to read; choose another --out")
