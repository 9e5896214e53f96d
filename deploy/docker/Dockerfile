# From the project's top folder, with BuildKit:
#   docker build -f deploy/docker/Dockerfile -t nightjar:0.1.0 .
# The image runs with or without a GPU. `--build-arg BACK_END=cpu` makes a small one that has nothing of CUDA.
ARG BACK_END=cuda

FROM nvidia/cuda:13.0.1-devel-ubuntu22.04 AS toolkit-cuda
# cuFFT loads the others itself, for the kernels that it compiles as it plans.
RUN mkdir /cufft && cd /usr/local/cuda/lib64 \
 && cp -L libcufft.so.12 libnvJitLink.so.13 libnvrtc.so.13 libnvrtc-builtins.so.13.0 /cufft

FROM debian:12-slim AS toolkit-cpu
RUN mkdir /cufft /usr/local/cuda-13.0

FROM toolkit-${BACK_END} AS toolkit

FROM debian:12 AS builder
WORKDIR /source
COPY packages/build.txt packages/package.txt packages/
RUN apt-get update \
 && cat packages/build.txt packages/package.txt \
  | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends
COPY --from=toolkit /usr/local/cuda-13.0 /usr/local/cuda
COPY . .
RUN --mount=type=cache,target=/root/.cache/ccache ./run package && mkdir /out && mv build-release/nightjar_*.deb /out

FROM debian:12-slim
# The package keeps a user that is already there, and volumes need a fixed number.
RUN --mount=from=builder,source=/out,target=/out \
    groupadd --gid 7470 nightjar \
 && useradd --uid 7470 --gid 7470 --home-dir /var/lib/nightjar --shell /usr/sbin/nologin nightjar \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends curl /out/nightjar_*.deb \
 && rm -rf /var/lib/apt/lists/*
COPY --from=toolkit /cufft /usr/local/lib
RUN ldconfig
# NVIDIA's container toolkit then brings the host's driver, and NVML for the GPU's metrics.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility CUDA_CACHE_PATH=/tmp/cuda-cache
# GKE has no such toolkit. It mounts the driver's libraries here, long after ldconfig has run.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64

USER 7470:7470
VOLUME /var/lib/nightjar
EXPOSE 7470 7471
# With or without TLS. The certificate is for the host's name, so it is not checked on loopback.
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
  CMD curl -fs --noproxy '*' http://127.0.0.1:7471/healthz || curl -fsSk --noproxy '*' https://127.0.0.1:7471/healthz
ENTRYPOINT ["nightjard"]
CMD ["--config", "/etc/nightjar/nightjard.toml"]
