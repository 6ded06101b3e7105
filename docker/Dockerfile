# Two targets: `network` and `agents`. docker/build.sh builds them with your package-index settings.
# Those reach only the stages that come from `common`, and a target copies just the results.
# It keeps to what both BuildKit and the classic builder understand.

# Any Debian 12.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS python
RUN apt-get update && DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin

# The layers below depend on these lists, and so not on the rest of pyproject.toml.
FROM python AS requirements
COPY pyproject.toml docker/requirements.py /source/
WORKDIR /requirements
RUN python3 /source/requirements.py /source/pyproject.toml

FROM python AS common
RUN apt-get update && DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends g++ make python3-dev python3-venv
RUN python3 -m venv /usr/lib/skygossip/venv
COPY docker/pip.sh docker/index.* /build/
COPY --from=requirements /requirements/common.txt /build/
RUN sh /build/pip.sh install -r common.txt \
    && cd /usr/lib/skygossip/venv/lib/python3*/site-packages \
    && rm -r matplotlib/tests pandas/tests scipy/*/tests sklearn/*/tests

FROM common AS with-ns3
COPY --from=requirements /requirements/network.txt /build/
# Then 220 MB that no run or hook loads.
RUN sh /build/pip.sh install -r network.txt \
    && cd /usr/lib/skygossip/venv/lib/python3*/site-packages \
    && rm -rf ns3/include/boost ns3/lib64/*.a cppyy/allDict.cxx.pch*

FROM with-ns3 AS application
WORKDIR /usr/lib/skygossip/application
COPY bridge/cache.py bridge/errors.py bridge/
COPY ns3_scenarios/ns3_engine/toolchain.py ./
COPY ns3_scenarios/ns3_engine/native native
RUN ../venv/bin/python -B -c "import toolchain; toolchain.prebuild('$PWD')"

FROM common AS package
COPY . /source
RUN /usr/lib/skygossip/venv/bin/pip install --no-index --no-deps --no-build-isolation \
    --no-warn-script-location --prefix /package /source \
    && install /source/docker/serve-with-keys /package/bin && chmod -R a+rX /package

# Compose runs it as the calling user, whoever that is.
FROM python AS runtime
RUN useradd --uid 10001 --no-log-init skygossip \
    && install -d -m 1777 /work /var/lib/skygossip/cache \
    /var/lib/skygossip/keys/agents /var/lib/skygossip/keys/network
ENV PATH=/usr/lib/skygossip/venv/bin:$PATH USER=skygossip LANG=C.UTF-8 PYTHONUNBUFFERED=1 \
    SKYGOSSIP_CACHE=/var/lib/skygossip/cache XDG_CACHE_HOME=/var/lib/skygossip/cache
WORKDIR /work
ENTRYPOINT ["skygossip"]

FROM runtime AS network
# cppyy reads the standard headers, and needs no compiler.
RUN apt-get update && DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends libstdc++-12-dev \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /usr/lib/gcc/*/*/*.a /usr/lib/*/lib*san.so*
COPY --from=application /usr/lib/skygossip /usr/lib/skygossip
ENV SKYGOSSIP_PREBUILT=/usr/lib/skygossip/application
USER 10001
COPY docker/include-paths /usr/local/bin/c++
COPY --from=package /package /usr/lib/skygossip/venv

FROM common AS torch-wheels
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY --from=requirements /requirements/agents.txt /build/
RUN mkdir /wheels && if [ -n "$TORCH_INDEX" ]; then \
    sh /build/pip.sh download --retries 1 --index-url "$TORCH_INDEX" -d /downloads -r agents.txt \
    && mv /downloads/torch*.whl /wheels \
    || echo "TORCH_INDEX gave no PyTorch. Taking the usual index's, which is 5 GB with CUDA."; fi

FROM common AS with-torch
COPY --from=requirements /requirements/agents.txt /build/
COPY --from=torch-wheels /wheels /wheels
RUN sh /build/pip.sh install -r agents.txt $(find /wheels -name '*.whl')

FROM runtime AS agents
USER 10001
COPY --from=with-torch /usr/lib/skygossip /usr/lib/skygossip
COPY --from=package /package /usr/lib/skygossip/venv
