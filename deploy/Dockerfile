# From the project's root: docker build -f deploy/Dockerfile -t netemu .
FROM python:3.11-slim
# KubeRay's health probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md constraints.txt /src/
COPY netemu /src/netemu
COPY scenarios /src/scenarios
COPY deploy/start-node.sh /usr/local/bin/
# Kernels compiled now spare each new worker that wait, if it has the same kind of processor.
RUN pip install --no-cache-dir -c /src/constraints.txt /src \
    && python -c 'import netemu.studies.running, netemu.core.compiled as c; c.compile_all()' \
    && useradd --create-home --uid 1000 netemu \
    && install -d -o netemu /results
USER netemu
WORKDIR /home/netemu
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=none
# Without this file a head probes cloud metadata addresses.
RUN echo '{}' > ray_bootstrap_config.yaml && netemu init paper
