# NVIDIA's server, with OpenVINO for the CPU. It holds no model, and serves GPUs too.
# From the top of the checkout: docker build -f deploy/images/triton.Dockerfile -t ecgscreen-triton .
ARG TRITON_IMAGE=nvcr.io/nvidia/tritonserver:26.09-py3

FROM ${TRITON_IMAGE}
USER root
# Without dependencies: under another numpy than its own, the Python backend can answer with
# empty tensors. OpenVINO's other dependency only sends telemetry.
RUN python3 -m pip install --no-cache-dir --break-system-packages --no-deps openvino==2026.5.1 \
    && python3 -c "import numpy, openvino; openvino.Core().get_property('CPU', 'FULL_DEVICE_NAME')"
ENV HOME=/tmp
USER 10001:10001
ENTRYPOINT ["tritonserver"]
CMD ["--model-repository=/repository"]
