# From the checkout, on the Jetson:
#   docker build -f examples/jetson/Dockerfile --build-arg BASE=IMAGE -t mpgcn .
# IMAGE is NVIDIA's PyTorch container for your JetPack, which has nvcc, TensorRT and OpenCV.
ARG BASE
FROM ${BASE}

# No GPU is visible while an image builds. 8.7 is Orin, and 11.0 is Thor.
ARG ARCHITECTURE=8.7
WORKDIR /opt/mpgcn-fast
COPY . .
RUN MPGCN_CUDA=1 TORCH_CUDA_ARCH_LIST=${ARCHITECTURE} examples/jetson/install.sh
WORKDIR /data
