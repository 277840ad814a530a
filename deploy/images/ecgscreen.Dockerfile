# From the top of the checkout: docker build -f deploy/images/ecgscreen.Dockerfile -t ecgscreen .
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
COPY . /src
RUN python3 -m venv --without-pip /opt/ecgscreen
# Built from source here, Faust would lack its compiled extensions, and be slower.
RUN python3 -m pip --python /opt/ecgscreen/bin/python install \
        --no-cache-dir --no-compile --only-binary faust-streaming "/src[archive]"
# Never used: the dependencies' own tests and headers, Arrow Flight, and OpenVINO's other devices.
RUN cd /opt/ecgscreen/lib/python3*/site-packages \
    && find numpy pandas pyarrow scipy -type d -name tests -prune -exec rm -r {} + \
    && rm -rf pyarrow/include pyarrow/*flight* \
        openvino/libs/*intel_gpu* openvino/libs/*intel_npu* openvino/libs/cache.json
# The file system is read-only later, so otherwise every start would compile anew.
RUN /opt/ecgscreen/bin/python -m compileall -q -j 0 /opt/ecgscreen/lib

FROM ${PYTHON_IMAGE}
# A new Docker volume on /data takes this owner.
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home ecgscreen \
    && install -d -o 10001 -g 10001 -m 0750 /data
COPY --from=build /opt/ecgscreen /opt/ecgscreen
ENV PATH=/opt/ecgscreen/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["ecgscreen"]
CMD ["--help"]
