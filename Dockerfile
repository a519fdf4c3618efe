# docker build --target cpu -t gazeseg .
# docker build --target gpu -t gazeseg:gpu .     CUDA comes as Python packages; the host needs only the driver.
FROM python:3.14-slim AS base
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 GAZESEG_CACHE_DIR=/var/cache/gazeseg HF_HOME=/var/cache/gazeseg/hub
RUN useradd --uid 10001 --create-home gazeseg && install -d -o gazeseg /var/cache/gazeseg
COPY pyproject.toml README.md LICENSE /src/
COPY clients/js/gazeseg.js /src/clients/js/
COPY model_export /src/model_export
COPY service /src/service
# Both commands answer probes on this port. `serve` listens beyond loopback, so it needs GAZESEG_API_KEY.
ENV GAZESEG_HOST=0.0.0.0 GAZESEG_PORT=8000 GAZESEG_WORKER_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import os, urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:' + os.environ['GAZESEG_PORT'] + '/health/ready', timeout=4)"]
ENTRYPOINT ["gazeseg"]
CMD ["serve"]

FROM base AS gpu
# hadolint ignore=DL3013
RUN pip install "/src[gpu,video]"
ENV GAZESEG_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
ARG MODELS="gaze cfps irisnet namer face-finder tracker"
RUN for model in $MODELS; do gazeseg prepare --model "$model" --precision fp16 || exit; done && rm -rf "$HF_HOME"

FROM base AS cpu
# hadolint ignore=DL3013
RUN pip install "/src[cpu,video]"
USER 10001
ARG MODELS="gaze cfps irisnet namer face-finder tracker"
# Which of the two a processor needs is known only where the image runs.
RUN for model in $MODELS; do gazeseg prepare --model "$model" --precision int8 int7 || exit; done && rm -rf "$HF_HOME"
