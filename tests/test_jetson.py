"""Rehearses the Jetson's install script on JetPack 6's Python, pip, setuptools and NumPy."""

import os
import shutil
from pathlib import Path

import pytest

from tests.builds import ROOT, run, succeed
from tests.conftest import need

UBUNTU_PACKAGES = ["pip==22.0.2", "setuptools==59.6.0", "numpy==1.21.5"]
# Stand-ins, which fail on import as the real ones do with no driver. OpenCV is unknown to pip.
JETPACK_PACKAGES = {"torch": "2.5.0a0+nv24.08", "torchvision": "0.20.0", "tensorrt": "10.3.0"}


def jetpack_python(prefix):
    """A Python of its own, so that its site-packages can be the system's."""
    asked = "import sys; print(sys.base_prefix)"
    found = shutil.which("python3.10") and run("python3.10", "-c", asked).stdout.strip()
    need(found, "python3.10", "MPGCN_REQUIRE_TOOLS")
    library = prefix / "lib" / "python3.10"
    (packages := library / "site-packages").mkdir(parents=True)
    for entry in Path(found, "lib", "python3.10").iterdir():
        if entry.name != "site-packages":
            (library / entry.name).symlink_to(entry)
    (prefix / "include").symlink_to(Path(found, "include"))
    (prefix / "bin").mkdir()
    python = shutil.copy(Path(found, "bin", "python3.10"), prefix / "bin")
    succeed(python, "-m", "ensurepip")
    succeed(python, "-m", "pip", "install", *UBUNTU_PACKAGES)
    for name in [*JETPACK_PACKAGES, "cv2"]:
        (packages / f"{name}.py").write_text("raise ImportError('libcuda.so.1: no such file')")
    for name, version in JETPACK_PACKAGES.items():
        (folder := packages / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}")
    return python


@pytest.mark.slow
def test_the_install_script_on_jetpack_6(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    system, venv, checkout = jetpack_python(tmp_path / "usr"), tmp_path / "venv", tmp_path / "code"
    frozen = succeed(system, "-m", "pip", "freeze", "--all")
    succeed(system, "-m", "venv", "--system-site-packages", venv)
    python = venv / "bin" / "python3"
    succeed(python, "-m", "pip", "install", *UBUNTU_PACKAGES[:2])  # as Ubuntu's venv has them
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "build", "*.so", "tests"))

    env = {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}", "MPGCN_CUDA": "0"}
    succeed(checkout / "examples" / "jetson" / "install.sh", cwd=checkout, env=env, timeout=1800)

    listed = succeed(python, "-m", "pip", "list", "--local", "--format=freeze").lower()
    added = dict(line.split("==") for line in listed.split())
    assert {"mpgcn-fast", "ultralytics", "onnx"} <= set(added) and added["numpy"].startswith("1.")
    assert not {"unknown", "opencv-python", *JETPACK_PACKAGES} & set(added)
    assert succeed(system, "-m", "pip", "freeze", "--all") == frozen
    succeed(python, "-c", "import mpgcn_native, onnx, onnxruntime, sklearn", cwd=tmp_path)
