"""Builds the task runtime: the libraries that tasks need, for the nodes' platform and Python."""

import hashlib
import json
import logging
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mrtools.cache import get_cache_directory, is_cache_entry_valid, write_cache_entry
from mrtools.errors import Refused
from mrtools.redaction import redact_urls

logger = logging.getLogger(__name__)

DRIVER_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
# The nodes get the driver's versions of the libraries that affect results or load shipped code.
_PINNED_PACKAGES = ("mrjob", "regex", "msgpack", "cloudpickle", "llvmlite", "xopen", "icu4py")
_ARCHITECTURES = {"x86_64": "x86_64", "amd64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}
_MIN_GLIBC, _DEFAULT_GLIBC = 5, 28  # minor versions; 2.28 is RHEL 8's and Debian 10's
_EXCLUDED = re.compile(r"^(\./)?(bin|(numpy|llvmlite|regex|mrjob)(/.*)?/(tests|examples))(/|$)")


@dataclass(frozen=True)
class Runtime:
    platform: str  # such as manylinux_2_28_x86_64
    python_version: str
    requirements: tuple[str, ...]
    archive: str | None  # one that was built elsewhere

    @classmethod
    def from_options(
        cls,
        options: Mapping[str, Any],
        extra_requirements: tuple[str, ...] = (),
        default_platform: str | None = None,
    ) -> "Runtime":
        tag = options.get("platform") or default_platform or platform.machine()
        if tag.lower() in _ARCHITECTURES:
            tag = f"manylinux_2_{_DEFAULT_GLIBC}_{_ARCHITECTURES[tag.lower()]}"
        if not re.fullmatch(r"manylinux_2_\d+_(x86_64|aarch64)", tag):
            raise Refused(
                f"platform: {tag} is not x86_64, aarch64 or manylinux_2_N_<one of those>."
            )
        python_version = options.get("python_version") or DRIVER_PYTHON_VERSION
        if not re.fullmatch(r"3\.\d+", python_version) or int(python_version[2:]) < 11:
            raise Refused(f"python_version must be '3.11' or later, got {python_version!r}.")
        requirements = (*extra_requirements, *(options.get("requirements") or ()))
        return cls(tag, python_version, requirements, options.get("runtime_archive"))

    def add_packages(self, names: Iterable[str]) -> "Runtime":
        """Return a runtime that also has the driver's versions of some packages."""
        pinned = [f"{name}=={version(name)}" for name in names]
        if pinned and self.archive and Path(self.archive).is_file():
            _check_archive_packages(self.archive, pinned)
        return replace(self, requirements=(*self.requirements, *pinned))

    def _list_packages(self) -> list[str]:
        pinned = [f"{name}=={version(name)}" for name in _PINNED_PACKAGES]
        # pip evaluates environment markers for the driver, not for the nodes.
        zstd = ["backports.zstd"] if int(self.python_version[2:]) < 14 else []
        return [*pinned, "numpy>=2", "cramjam", "isal", "zlib-ng", *zstd, *self.requirements]

    def compute_file_name(self) -> str:
        """Return a name that depends on the contents, so that they are built and uploaded once."""
        if self.archive:
            if not Path(self.archive).is_file():
                raise Refused(
                    f"runtime_archive: {self.archive} does not exist. `mrtools runtime` builds one."
                )
            with open(self.archive, "rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        else:
            inputs = [self.platform, self.python_version, self._list_packages()]
            digest = hashlib.sha256(json.dumps(inputs).encode())
            for wheel in map(Path, self.requirements):
                if wheel.suffix == ".whl" and wheel.is_file():
                    digest.update(wheel.read_bytes())
        return f"runtime-{digest.hexdigest()[:20]}.tar.gz"

    def build_archive(self) -> Path:
        """Return the archive's path, building it unless the cache has an intact copy."""
        if self.archive:
            return Path(self.archive)
        path = get_cache_directory() / self.compute_file_name()
        if not is_cache_entry_valid(path):
            logger.info(
                "Building the task runtime for Python %s on %s", self.python_version, self.platform
            )
            with tempfile.TemporaryDirectory() as directory, write_cache_entry(path) as temporary:
                self._install_packages(Path(directory))
                with tarfile.open(temporary, "w:gz", compresslevel=1) as archive:
                    archive.add(directory, ".", filter=_filter_member)
        return path

    def _list_platform_flags(self) -> list[str]:
        _, _, glibc, architecture = self.platform.split("_", 3)
        tags = [f"manylinux_2_{minor}" for minor in range(int(glibc), _MIN_GLIBC - 1, -1)]
        return [f"--platform={tag}_{architecture}" for tag in (*tags, "manylinux2014")]

    def _install_packages(self, directory: Path) -> None:
        flags = ["--quiet", "--only-binary=:all:", "--no-compile", "--no-warn-conflicts"]
        flags += [f"--target={directory}", f"--python-version={self.python_version}"]
        command = [sys.executable, "-m", "pip", "install", *flags, *self._list_platform_flags()]
        pip = subprocess.run(
            [*command, "--", *self._list_packages()], capture_output=True, text=True
        )
        if pip.returncode:
            raise Refused(
                f"pip could not build the task runtime:\n{redact_urls(pip.stderr[-1500:])}"
                "Each requirement needs a wheel for the nodes. On a machine with no package index, "
                "set runtime_archive to what `mrtools runtime` built on another."
            )
        if self.python_version == DRIVER_PYTHON_VERSION:
            # Nodes cannot write bytecode there, and unpacking changes the files' times.
            compile_all = ["-m", "compileall", "-qq", "-j0", "--invalidation-mode=unchecked-hash"]
            subprocess.run([sys.executable, *compile_all, "-x", "/tests/", directory], check=False)
        target = {"platform": self.platform, "python_version": self.python_version}
        (directory / "runtime.json").write_text(json.dumps(target))


def _check_archive_packages(path: str, requirements: list[str]) -> None:
    """Refuse an archive that lacks the package of any of `requirements`, each `name==version`."""
    missing = {re.sub(r"[-.]", "_", each.partition("==")[0].lower()): each for each in requirements}
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if match := re.match(r"(?:\./)?([^/-]+)-[^/]+\.dist-info", member.name):
                    missing.pop(match[1].lower(), None)
                if not missing:
                    return
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise Refused(
            f"runtime_archive: {path} is damaged ({error}). `mrtools runtime` builds one."
        ) from None
    raise Refused(
        f"runtime_archive: {path} lacks a library that this job needs. Add "
        f"`requirements: [{', '.join(missing.values())}]` to the runner's config, and build the "
        "archive again with `mrtools runtime FILE -c CONFIG`."
    )


def _filter_member(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    member.mode |= 0o555 if member.isdir() else 0o444
    return None if _EXCLUDED.match(member.name) else member
