"""The wheel carries compiled kernels, and the source distribution can build them."""

import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

from support import ROOT, run_command

from mrtools.jit import ir_files


def build_distribution(target):
    """Build with this environment's packages, which reuses the checkout's current IR."""
    directory = Path("dist").absolute()
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", directory]
    run_command(command, cwd=ROOT)
    (path,) = directory.iterdir()
    return path


def test_wheel_counts_a_large_input_without_numba():
    wheel_path = build_distribution("wheel")
    assert wheel_path.name.endswith("-py3-none-any.whl")
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel.extractall("site")
    expected_names = {
        ir_files.get_ir_path(module).name for module in ir_files.find_kernel_modules()
    }
    assert {path.name for path in Path("site/mrtools/jit/ir").iterdir()} == expected_names

    Path("in.txt").write_text("fig plum\n" * 200_000)
    code = """import sys
sys.modules["numba"] = None
import mrtools
from mrtools.jit.loader import get_call_count
assert "/site/" in mrtools.__file__
print(dict(mrtools.wordcount("in.txt", runner="inline")), get_call_count() > 0)"""
    environment = {"PYTHONPATH": str(Path("site").absolute()), "MRTOOLS_CACHE": "cache"}
    process = run_command(
        [sys.executable, "-c", code], env=environment | {"MRTOOLS_CHECK_BOUNDS": ""}
    )
    assert process.stdout == b"{'fig': 200000, 'plum': 200000} True\n"


def test_source_distribution_has_the_build_hook_and_no_ir():
    with tarfile.open(build_distribution("sdist")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"hatch_build.py", "mrtools/kernels/scanning.py"} <= names
    assert not [name for name in names if name.startswith("mrtools/jit/ir/")]


def test_compiler_imports_only_build_requirements():
    code = """import sys
import numba
old_modules = set(sys.modules)
import mrtools.jit.compiler
from mrtools.jit.ir_files import find_kernel_modules
for module in find_kernel_modules():
    __import__(module)
for name in set(sys.modules) - old_modules:
    if "site-packages" in (getattr(sys.modules[name], "__file__", None) or ""):
        print(name.partition(".")[0])"""
    packages = set(run_command([sys.executable, "-c", code]).stdout.decode().split())
    assert packages <= {"mrtools", "mrjob", "numba", "llvmlite", "numpy"}


def test_numba_is_pinned_and_is_not_a_runtime_dependency():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    (pin,) = [name for name in config["build-system"]["requires"] if name.startswith("numba==")]
    assert pin in config["project"]["optional-dependencies"]["dev"]
    assert not [name for name in config["project"]["dependencies"] if "numba" in name]
