"""Translates kernels' IR to machine code for the host CPU, caches that code, and calls it.

Importing this module is cheap: LLVM is imported when the first kernel is loaded.
"""

import contextlib
import ctypes
import functools
import hashlib
import logging
import os
import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import llvmlite

from mrtools.cache import get_cache_directory, is_cache_entry_valid, write_cache_entry
from mrtools.errors import JobFailed, Refused
from mrtools.jit import ir_files
from mrtools.jit.ir_files import IR_DIRECTORY, PACKAGE_DIRECTORY

logger = logging.getLogger(__name__)

# A kernel is exported as `int64 mrtools_NAME(int64 *arguments)`. It returns ERROR_RESULT if it
# raised an exception, as a failed bounds check does.
SYMBOL_PREFIX = "mrtools_"
ERROR_RESULT = -(1 << 63)
_ENTRY_POINT_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)

_engines: dict[str, Any] = {}  # by module; an engine owns the memory that its code is in
_call_count = 0


def preload_kernels(modules: Iterable[str]) -> None:
    """Load the machine code of `modules`, so that forked workers inherit it."""
    missing_modules = [module for module in modules if module not in _engines]
    ir_files.build_stale_ir(missing_modules, _is_bounds_check_enabled())
    for module in missing_modules:
        # If two threads get here, the first engine stays, as its code may already be running.
        _engines.setdefault(module, _create_engine(module))


def get_shipped_files(modules: Iterable[str]) -> dict[str, bytes]:
    """Return the files that cluster nodes need to run `modules`, by path within the package.

    These are the IR, and this host's object code, which nodes with the same CPU load directly.
    """
    imported_modules = ir_files.find_imported_modules(modules)
    kernel_modules = sorted(set(imported_modules) & set(ir_files.find_kernel_modules()))
    files = {}
    for check_bounds in {False, _is_bounds_check_enabled()}:
        ir_files.build_stale_ir(kernel_modules, check_bounds)
        for module in kernel_modules:
            ir_path = ir_files.get_ir_path(module, check_bounds)
            files[ir_path] = ir_path.read_bytes()
            files[IR_DIRECTORY / _compute_object_name(ir_path)] = _get_object_code(ir_path)
    return {str(path.relative_to(PACKAGE_DIRECTORY)): content for path, content in files.items()}


def check_kernels() -> str:
    """Load every kernel module, run one kernel, and return a one-line status.

    Raises:
        MrtoolsError: if a module cannot be loaded, or the kernel's result is wrong.
    """
    import llvmlite.binding as llvm

    modules = ir_files.find_kernel_modules()
    preload_kernels(modules)
    text = ctypes.create_string_buffer(b"line\n" * 100)
    arguments = [ctypes.addressof(text), len(text), ord("\n")]
    line_count = call_kernel("mrtools.kernels.scanning", "count_byte", arguments)
    if line_count != 100:
        raise JobFailed(f"The kernel count_byte returned {line_count}, not 100. Reinstall mrtools.")
    return f"{len(modules)} modules loaded for {llvm.get_host_cpu_name()}"


def get_call_count() -> int:
    """Return the number of kernel calls that this process has made."""
    return _call_count


def call_kernel(module: str, name: str, arguments: list[int]) -> int:
    """Call a kernel with `arguments` that are already checked and flattened to integers."""
    global _call_count
    result = _get_entry_point(module, name)(struct.pack(f"{len(arguments)}q", *arguments))
    _call_count += 1
    if result == ERROR_RESULT:
        raise IndexError(f"The kernel {module}.{name} accessed an array out of bounds.")
    return result


def _reset_call_count() -> None:
    global _call_count
    _call_count = 0


os.register_at_fork(after_in_child=_reset_call_count)


def _is_bounds_check_enabled() -> bool:
    return os.environ.get("MRTOOLS_CHECK_BOUNDS") == "1"


@functools.cache
def _get_entry_point(module: str, name: str) -> Callable[[bytes], int]:
    preload_kernels([module])
    address = _engines[module].get_function_address(SYMBOL_PREFIX + name)
    if not address:
        raise JobFailed(f"{IR_DIRECTORY} has no code for {module}.{name}. Reinstall mrtools.")
    return _ENTRY_POINT_TYPE(address)


def _create_engine(module: str) -> Any:
    """Return an LLVM execution engine that holds the machine code of `module`."""
    import llvmlite.binding as llvm

    object_code = _get_object_code(ir_files.get_ir_path(module, _is_bounds_check_enabled()))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _create_target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    return engine


def _get_object_code(ir_path: Path) -> bytes:
    """Return the shipped or cached object code for `ir_path`, or else compile and cache it."""
    name = _compute_object_name(ir_path)
    if (IR_DIRECTORY / name).exists():
        return (IR_DIRECTORY / name).read_bytes()
    with contextlib.suppress(OSError, Refused):
        if is_cache_entry_valid(cache_path := get_cache_directory() / name):
            return cache_path.read_bytes()
    object_code = _compile_ir(ir_path)
    try:
        with write_cache_entry(get_cache_directory() / name) as temporary_path:
            temporary_path.write_bytes(object_code)
    except (OSError, Refused) as error:  # the cache only saves a fraction of a second
        logger.debug("Could not cache %s: %s", name, error)
    return object_code


def _compute_object_name(ir_path: Path) -> str:
    """Return a file name that is unique to the IR, the host CPU and the llvmlite version."""
    target = repr((_get_host_target(), llvmlite.__version__)).encode()
    digest = hashlib.sha256(target + ir_path.read_bytes()).hexdigest()[:16]
    return f"{ir_path.stem}-{digest}.o"


def _compile_ir(ir_path: Path) -> bytes:
    import llvmlite.binding as llvm

    try:
        module = llvm.parse_assembly(ir_path.read_text("utf-8"))
    except (RuntimeError, UnicodeDecodeError):
        raise JobFailed(f"{ir_path} is not valid LLVM IR. Reinstall mrtools.") from None
    machine = _create_target_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return machine.emit_object(module)


@functools.cache
def _get_host_target() -> tuple[str, str, str]:
    """Return LLVM's target triple, CPU name and feature list for this host."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _create_target_machine() -> Any:
    import llvmlite.binding as llvm

    triple, cpu, features = _get_host_target()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)
