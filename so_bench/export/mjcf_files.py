"""A user's MJCF files as text, in which attributes change and every other byte stays.

MuJoCo's writer would drop the comments, includes and layout. An XML library would refuse files
that MuJoCo reads, such as those with `--` in a comment or a Latin-1 degree sign.
"""

import html
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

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

    @property
    def files(self) -> dict[str, str]:
        """The attributes that name a file. A texture may have six."""
        return {key: name for key, name in self.attributes.items() if name and key[:4] == "file"}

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

    def refuse_to_overwrite(self, paths: list[Path]) -> None:
        read = [self.path, *(path for each in self.files() for *_, path in each._references())]
        for path in filter(Path.exists, paths):
            if any(path.samefile(each) for each in filter(Path.exists, read)):
                raise FileError(f"{path} is part of the MJCF to read; choose another --out")

    def copied_to(self, out: Path) -> dict[Path, str]:
        """The texts to write, by path: `out`, and beside it a copy of each other changed file.

        They refer to the meshes, textures and unchanged files where those are.
        """
        copies = _Copies(Path(os.path.normpath(out.absolute())))
        self._copy(copies, copies.out)
        return copies.texts

    def _copy(self, copies: "_Copies", to: Path | None = None) -> Path:
        """Returns where this file is to be read: its copy, or itself if it needs none."""
        if self.main is self and to is None and not any(each._is_edited() for each in self.files()):
            return self.path
        home, tags = copies.out.parent, [replace(tag) for tag in self._tags]
        if home.resolve() != self.main.path.parent.resolve():
            self._keep_folders(tags, home)
        references = [
            _Reference(tag, key, tag.opens._copy(copies) if tag.opens else target, folder or home)
            for tag, key, folder, target in self._references(tags)
        ]
        is_right = all(each.holds_in(self.path.parent) for each in references)
        if to is None and is_right and self._with(tags) == self._text:
            return self.path
        for each in references:
            if not each.holds_in(home):
                each.tag.set(**{each.key: _relative(each.target, each.folder)})
        return copies.add(to, self.path, self._with(tags))

    def _references(self, tags: Sequence[Tag] = ()) -> Iterator[tuple[Tag, str, Path | None, Path]]:
        """Each attribute that names a file, the folder of that kind of asset, and the file."""
        folders = self.main._folders()
        for tag in tags or self._tags:
            folder = folders.get(_FOLDER_OF.get(tag.kind, ""))
            for key, name in tag.files.items():
                yield (
                    tag,
                    key,
                    folder,
                    _find(name, folder or self.main.path.parent, self.path.parent),
                )

    def _keep_folders(self, tags: list[Tag], home: Path) -> None:
        """Have the folders of meshes and textures lead from `home` to where they led before."""
        for tag in (tag for tag in tags if tag.kind == "compiler"):
            for key, name in tag.attributes.items():
                if key in (*_FOLDERS, "assetdir") and not Path(name).is_absolute():
                    tag.set(**{key: _relative(self.main.path.parent / _slashed(name), home)})
        if self.main is self:
            used = {_FOLDER_OF.get(tag.kind, "") for tag in self.tags() if tag.files}
            if unstated := sorted(used & set(_FOLDERS) - self._stated_folders().keys()):
                added = Tag("compiler", (0, 0), "<compiler/>", ())
                added.set(**dict.fromkeys(unstated, _relative(self.path.parent, home)))
                tags[0].text += added.text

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


class _Reference(NamedTuple):
    """An attribute that must lead to `target`. MuJoCo will look for it in `folder` first."""

    tag: Tag
    key: str
    target: Path
    folder: Path

    def holds_in(self, own_folder: Path) -> bool:
        found = _find(self.tag.attributes[self.key], self.folder, own_folder)
        return found.resolve() == self.target.resolve()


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


def _relative(target: Path, folder: Path) -> str:
    """Absolute if the two share nothing, or if a link makes `..` ambiguous."""
    relative = os.path.relpath(target, folder)
    is_clear = (folder / relative).resolve() == target.resolve()
    is_near = os.path.commonpath([target, folder]) != target.anchor
    return relative if is_clear and is_near else os.path.normpath(target)
