#!/usr/bin/env bash
# Installs mpgcn-fast and Ultralytics beside JetPack's own torch, TensorRT and OpenCV.
# Run it from the checkout, in a virtual environment made with --system-site-packages.
set -euo pipefail

# pip must find these, not fetch its own. They are not imported: `docker build` has no driver.
python3 - <<'END'
import importlib.util, sys
for name in ("cv2", "numpy", "tensorrt", "torch", "torchvision"):
    if not importlib.util.find_spec(name):
        sys.exit(f"{sys.executable} has no {name}; see docs/jetson.md")
END

# Ubuntu 22.04's pip would build with the system's old setuptools, and install an empty UNKNOWN.
python3 -m pip install 'pip>=24'

pins=$(mktemp)
trap 'rm -f "$pins"' EXIT
installed=$(python3 -m pip list --format=freeze)
grep -iE '^(torch|torchvision|tensorrt)==' <<<"$installed" >"$pins"
# Ubuntu's NumPy is too old for ONNX, and what was built against one major version needs that one.
sed -nE 's/^numpy==([0-9]+)\..*/numpy==\1.*/p' <<<"$installed" >>"$pins"

# Ubuntu's SciPy would refuse the newer NumPy.
python3 -m pip install --constraint "$pins" '.[onnx]' 'scipy>=1.11' \
  av nvidia-ml-py onnxslim psutil requests ultralytics-thop
# Ultralytics asks for opencv-python, which would hide JetPack's OpenCV.
python3 -m pip install --no-deps 'ultralytics>=8.4.190,<8.5'
echo "Installed. Run \`mpgcn doctor\` where the GPU is visible."
