"""Expands INPUT arguments to a list of files."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mrtools.errors import Refused
from mrtools.storage.local import LocalPath
from mrtools.storage.local_versions import probe_files
from mrtools.storage.location import Entry, Location, is_hidden
from mrtools.storage.result_layout import RECORD_FILE
from mrtools.storage.stores import Stores, get_scheme

STDIN = "-"
_WILDCARD = re.compile(r"[*?\[]")

_NamedEntry = tuple[str, Entry]  # with its display name


class InputFile(NamedTuple):
    name: str  # the display name, which starts as the INPUT argument does
    location: Location
    size: int  # -1 for a stream, whose size is unknown until it is read
    input_index: int
    version: str = ""  # see Entry


class InputFinder:
    """Finds input files, except those inside `output` and those that match a glob in `exclude`.

    If `offline`, every remote INPUT counts as one empty file.
    """

    def __init__(
        self, stores: Stores, output: Location | None, offline: bool, exclude: Sequence[str] = ()
    ) -> None:
        self._stores, self._output, self._offline = stores, output, offline
        self._exclude_pattern = _compile_globs(exclude) if exclude else None
        self._excluded_count = 0
        self.result_directories: list[Location] = []  # walked, and containing a run record
        self.input_directories: list[Location] = []  # named by an INPUT or matched by its glob

    def find_files(
        self, inputs: Sequence[str | Location], get_side: Callable[[int], object]
    ) -> list[InputFile]:
        """Return the files of all `inputs`, in order.

        `get_side` maps an input's index to its side of a join. A side lists each file once.
        """
        self.result_directories, self.input_directories = [], []
        files: dict[tuple[object, str], tuple[str, int, Entry]] = {}
        for input_index, argument in enumerate(inputs):
            self._excluded_count = 0
            matches = list(self._expand_argument(argument))
            if not matches and not self._excluded_count:
                raise Refused(
                    f"{argument} yields no file to read. "
                    "(Names that start with _ or . are skipped.)"
                )
            side = get_side(input_index)
            for name, entry in matches:
                files.setdefault((side, entry.location.uri), (name, input_index, entry))
        if inputs and not files:
            raise Refused("--exclude matches every input file. Use a narrower glob.")
        self.result_directories = list(dict.fromkeys(self.result_directories))
        self.input_directories = list(dict.fromkeys(self.input_directories))
        entries = _probe_local_files([entry for _, _, entry in files.values()])
        return [
            InputFile(name, entry.location, entry.size, input_index, entry.version)
            for (name, input_index, _), entry in zip(files.values(), entries, strict=True)
        ]

    def _expand_argument(self, argument: str | Location) -> Iterator[_NamedEntry]:
        if argument == STDIN:
            yield STDIN, Entry(LocalPath(STDIN), -1, False)
            return
        if not argument:
            raise Refused("An INPUT is empty. Name a file or a directory.")
        location, path = self._stores.get_location(argument), str(argument)
        is_unreachable = self._offline and not isinstance(location, LocalPath)
        entry = Entry(location, 0, False) if is_unreachable else location.stat()
        if entry and entry.size < 0 and not entry.is_directory:
            yield path, entry  # a pipe, such as <(command)
            return
        if entry:
            matches = [(path, entry._replace(location=location.resolve()))]
        elif _WILDCARD.search(path):
            matches = self._expand_glob(path)
        else:
            raise Refused(f"{path} does not exist. Check the path.")
        visited_uris: set[str] = set()
        for name, entry in matches:
            if self._is_in_output(entry.location):
                if _WILDCARD.search(path) and not self._is_in_output(self._get_glob_root(path)):
                    continue
                raise Refused(f"The input {name} is inside OUTPUT. Choose another OUTPUT.")
            if entry.is_directory:
                self.input_directories.append(entry.location)
            yield from self._walk_tree(name, entry, visited_uris)

    def _is_in_output(self, location: Location) -> bool:
        return self._output is not None and self._output.contains(location)

    def _is_excluded(self, name: str, location: Location) -> bool:
        if not self._exclude_pattern:
            return False
        candidates = name.rpartition("/")[2], name.removeprefix("./"), location.uri
        return any(map(self._exclude_pattern.match, candidates))

    def _walk_tree(self, name: str, entry: Entry, visited_uris: set[str]) -> Iterator[_NamedEntry]:
        location = entry.location
        if location.uri in visited_uris or self._is_in_output(location):
            return
        if entry.is_directory:
            visited_uris.add(location.uri)  # which also ends a cycle of symbolic links
            for child in location.list_children():
                child_name = child.location.name
                if child_name == RECORD_FILE:
                    self.result_directories.append(location)
                elif not is_hidden(child_name):
                    path = _join_path(name, child_name)
                    yield from self._walk_tree(path, _resolve_child(child), visited_uris)
        elif self._is_excluded(name, location):
            self._excluded_count += 1
        elif not isinstance(location, LocalPath):
            yield name, entry
        elif not os.access(location.uri, os.R_OK):
            if os.path.exists(location):
                raise Refused(f"{name} cannot be read. Fix its permissions, or --exclude it.")
            raise Refused(f"{name} is a broken symbolic link. Fix its target, or --exclude it.")
        elif entry.size >= 0:  # skips sockets and pipes in a directory
            yield name, entry

    def _get_glob_root(self, pattern: str) -> Location:
        return self._stores.get_location(_get_literal_prefix(pattern) or ".").resolve()

    def _expand_glob(self, pattern: str) -> list[_NamedEntry]:
        prefix = _get_literal_prefix(pattern)
        matches = [(prefix, Entry(self._get_glob_root(pattern), -1, True))]
        for component in filter(None, pattern[len(prefix) :].split("/")):
            parents = [(name, entry) for name, entry in matches if entry.is_directory]
            if component == "**":
                matches = [match for parent in parents for match in _walk_directories(*parent)]
            else:
                matches = [
                    match for parent in parents for match in _match_children(*parent, component)
                ]
        return matches


def _compile_globs(globs: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(glob.removeprefix("./")) for glob in globs))


def _probe_local_files(entries: list[Entry]) -> list[Entry]:
    indexes = [
        index
        for index, entry in enumerate(entries)
        if entry.version and isinstance(entry.location, LocalPath)
    ]
    probed = dict(zip(indexes, probe_files([entries[index] for index in indexes]), strict=True))
    return [probed.get(index, entry) for index, entry in enumerate(entries)]


def _join_path(directory: str, name: str) -> str:
    """On S3 a directory's `name` can be empty."""
    return f"{directory.removesuffix('/')}/{name or '/'}" if directory else name


def _resolve_child(entry: Entry) -> Entry:
    """The child of a resolved directory is already resolved, unless it is a symbolic link."""
    if isinstance(entry.location, LocalPath) and os.path.islink(entry.location.uri):
        return entry._replace(location=entry.location.resolve())
    return entry


def _get_literal_prefix(pattern: str) -> str:
    """Return the directories at the start of `pattern`, up to its first wildcard."""
    host_end = pattern.find("/", pattern.find("://") + 3) + 1 if get_scheme(pattern) else 0
    wildcard = _WILDCARD.search(pattern, host_end)
    return pattern[: pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1]


def _match_children(name: str, directory: Entry, pattern: str) -> Iterator[_NamedEntry]:
    for child in directory.location.list_children():
        child_name = child.location.name
        is_visible = is_hidden(pattern) or not is_hidden(child_name)
        if is_visible and fnmatch.fnmatchcase(child_name, pattern):
            yield _join_path(name, child_name), _resolve_child(child)


def _walk_directories(name: str, directory: Entry) -> Iterator[_NamedEntry]:
    yield name, directory
    for path, child in _match_children(name, directory, "*"):
        is_symlink = isinstance(child.location, LocalPath) and os.path.islink(path)
        if child.is_directory and not is_symlink:
            yield from _walk_directories(path, child)
