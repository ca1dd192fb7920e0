"""A job is refused if `runtime_archive` lacks a library that its input format needs."""

import tarfile
from importlib.metadata import version

import pytest

from mrtools.errors import Refused
from mrtools.runners.deploy.runtime import Runtime


def test_refusal_names_the_requirement_to_add():
    with tarfile.open("runtime.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("./python_calamine-0.5.0.dist-info/METADATA"))
    runtime = Runtime.from_options({"runtime_archive": "runtime.tar.gz"})
    assert runtime.add_packages(["python-calamine"]).archive == "runtime.tar.gz"
    with pytest.raises(Refused, match=rf"requirements: \[pyarrow=={version('pyarrow')}\]"):
        runtime.add_packages(["pyarrow", "python-calamine"])
