# A CPU image that serves the bundles mounted at /models:
#   docker build -t sepnet .
#   docker run -p 8000:8000 -v "$PWD/exported_models:/models:ro" sepnet
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
# The dependencies bring the large GPU wheel of ONNX Runtime. A CPU image takes the small one.
RUN python -m venv /opt/sepnet \
 && /opt/sepnet/bin/pip install --no-cache-dir --constraint constraints.txt . \
 && /opt/sepnet/bin/pip uninstall --yes onnxruntime-gpu \
 && /opt/sepnet/bin/pip install --no-cache-dir "onnxruntime==$(sed -n 's/^onnxruntime-gpu==//p' constraints.txt)"

FROM python:3.11-slim
COPY --from=build /opt/sepnet /opt/sepnet
ENV PATH=/opt/sepnet/bin:$PATH \
    ORT_DISABLE_TELEMETRY=1 \
    MPLCONFIGDIR=/tmp/matplotlib \
    SEPNET_HOST=0.0.0.0 \
    SEPNET_PATH=/models
USER 65532:65532
EXPOSE 8000
ENTRYPOINT ["sepnet"]
CMD ["serve"]
