"""The build hook that compiles the kernels to portable LLVM IR, and adds that to the wheel."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from mrtools.jit import ir_files

        modules = ir_files.find_kernel_modules()
        ir_files.build_stale_ir(modules)
        if version != "editable":  # an editable install reads the IR from the source tree
            for path in map(ir_files.get_ir_path, modules):
                wheel_path = path.relative_to(ir_files.PACKAGE_DIRECTORY.parent)
                build_data["force_include"][str(path)] = wheel_path.as_posix()
