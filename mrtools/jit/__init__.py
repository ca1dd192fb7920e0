"""Compiles kernels when the package is built, and loads them at run time.

Compilation has two stages. At build time, Numba translates each kernel module to portable LLVM
IR (`compiler`, `ir_files`). At run time, llvmlite translates the IR to machine code for the host
CPU (`loader`). Numba is only ever imported in the compiler's own subprocess.
"""
