"""Builds the native core with CMake. Everything else about the package is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        folder = Path(self.build_temp).resolve()
        target = Path(self.get_ext_fullpath(extension.name)).resolve()
        # An earlier build's cache names tools in an environment that pip has since removed.
        (folder / "CMakeCache.txt").unlink(missing_ok=True)
        options = [
            "-GNinja",
            "-DMPGCN_PYTHON=ON",
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={target.parent}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        subprocess.run(["cmake", "-S", Path(__file__).parent, "-B", folder, *options], check=True)
        subprocess.run(["cmake", "--build", folder], check=True)

    def copy_extensions_to_source(self) -> None:
        """An editable install needs the TensorRT plugin beside the module too."""
        super().copy_extensions_to_source()
        for plugin in Path(self.build_lib).glob("libmpgcn_trt*.so"):
            self.copy_file(str(plugin), plugin.name)


# The module is top-level, so that it is found even where a checkout shadows the installed package.
setup(ext_modules=[Extension("mpgcn_native", sources=[])], cmdclass={"build_ext": CMakeBuild})
