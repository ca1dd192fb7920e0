"""The name of the directory that holds a bin, a group or a named output."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, chain

from mrtools.text.normalization import normalize_unicode

OutputName = str | tuple[str, ...]  # a tuple has one name for each level of nested directories

MAX_NAME_BYTES = 200
_UNSAFE = re.compile(
    r"""[/\\%:*?\[\]{}<>|"\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]
    | ^[_.\ ] | [.\ ]$          # hidden from Hadoop, or trimmed by some file systems
    | ~(?=[0-9a-fA-F]{16}$)     # would look like a hashed name""",
    re.VERBOSE,
)


def _escape_name(name: str) -> str:
    return _UNSAFE.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name)


def _get_collision_key(name: str) -> str:
    """Return what a file system that ignores case and Unicode form would compare."""
    return normalize_unicode("NFC", normalize_unicode("NFD", name).upper().casefold())


def _get_hashed_name(name: str) -> str:
    stem = _escape_name(name).encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    return f"{stem}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def _get_readable_name(name: str) -> str:
    escaped = _escape_name(name)
    return escaped if len(escaped.encode()) <= MAX_NAME_BYTES else _get_hashed_name(name)


def _get_unique_name(name: str) -> str:
    return _get_readable_name(name) if name == _get_collision_key(name) else _get_hashed_name(name)


def _get_levels(name: OutputName) -> tuple[str, ...]:
    return (name,) if isinstance(name, str) else name


def format_output_name(name: OutputName) -> str:
    """Return the name in the run record. Nested levels are escaped, and joined with `/`."""
    if isinstance(name, str):
        return name
    return "/".join(level.replace("%", "%25").replace("/", "%2F") for level in name)


def get_task_directory(name: OutputName) -> str:
    """Return a directory that no other name can collide with. A task knows only its own names."""
    return "/".join(map(_get_unique_name, _get_levels(name)))


def assign_final_directories(names: Iterable[OutputName]) -> dict[OutputName, str]:
    """Return each name's directory. Only names that could collide with a sibling keep a hash."""
    prefixes_by_name = {
        name: list(accumulate((level,) for level in _get_levels(name))) for name in names
    }
    keys = {
        prefix: (*prefix[:-1], _get_collision_key(prefix[-1]))
        for prefix in set(chain.from_iterable(prefixes_by_name.values()))
    }
    key_counts = Counter(keys.values())
    components = {
        prefix: (_get_readable_name if key_counts[key] == 1 else _get_unique_name)(prefix[-1])
        for prefix, key in keys.items()
    }
    return {
        name: "/".join(map(components.__getitem__, prefixes))
        for name, prefixes in prefixes_by_name.items()
    }
