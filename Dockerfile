# Three images, none of which runs as root:
#   docker build -t sepnet .                              serves on a CPU, without torch
#   docker build -t sepnet:cuda --target cuda .           serves on an NVIDIA GPU
#   docker build -t sepnet:trainer --target trainer .     trains
# BASE is any image with Python 3.11 or later, and its venv module.
# EXTRAS are those of the two serving images: add s3 or gcs to serve from an object store.
ARG BASE=python:3.11-slim

FROM ${BASE} AS source
WORKDIR /source
COPY . .
RUN python3 -m venv /opt/sepnet
ENV PATH=/opt/sepnet/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt

# The dependencies bring the large GPU wheel of ONNX Runtime. A CPU image takes the small one.
FROM source AS build-cpu
ARG EXTRAS=text
RUN pip install ".[$EXTRAS]" \
 && pip uninstall --yes onnxruntime-gpu \
 && pip install "onnxruntime==$(sed -n 's/^onnxruntime-gpu==//p' constraints.txt)"

FROM source AS build-cuda
ARG EXTRAS=text
RUN pip install ".[cuda,$EXTRAS]"

FROM source AS build-trainer
RUN pip install '.[train-text]'

FROM ${BASE} AS runtime
ENV PATH=/opt/sepnet/bin:$PATH \
    ORT_DISABLE_TELEMETRY=1 \
    MPLCONFIGDIR=/tmp/matplotlib \
    SEPNET_HOST=0.0.0.0 \
    SEPNET_PATH=/models \
    SEPNET_DRAIN_SECONDS=5
USER 65532:65532
EXPOSE 8000
ENTRYPOINT ["sepnet"]
CMD ["serve"]

FROM runtime AS trainer
USER root
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
 && rm -rf /var/lib/apt/lists/*
USER 65532:65532
# torch asks for the user's name, and this one has no entry in /etc/passwd.
ENV USER=sepnet
# Nor has it a home, so models from the hub go here. Mount a volume there to keep them.
ENV HF_HOME=/tmp/huggingface
COPY --from=build-trainer /opt/sepnet /opt/sepnet
CMD ["train", "--help"]

FROM runtime AS cuda
COPY --from=build-cuda /opt/sepnet /opt/sepnet
ENV SEPNET_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=build-cpu /opt/sepnet /opt/sepnet
