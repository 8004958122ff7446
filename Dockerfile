ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libgomp1 python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

# The `cuda` extra brings CUDA 12 and cuDNN 9 as wheels, so one image serves GPU and CPU. Leave it out to save 3 GB.
ARG EXTRAS=cuda,hotspots,recurrence
COPY pyproject.toml requirements.lock README.md LICENSE /src/
COPY models /src/models
COPY bidsapp /src/bidsapp
COPY gliometry /src/gliometry
RUN python3 -m venv /opt/gliometry \
    && /opt/gliometry/bin/pip install --no-cache-dir --constraint /src/requirements.lock "/src[${EXTRAS}]" \
    && rm -rf /src

ENV PATH=/opt/gliometry/bin:$PATH \
    LANG=C.UTF-8 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    TEMPLATEFLOW_HOME=/opt/templateflow \
    TEMPLATEFLOW_AUTOUPDATE=0

# Empty for a build that cannot reach TemplateFlow.
ARG TEMPLATE=MNI152NLin2009cAsym
RUN mkdir /opt/templateflow \
    && if [ -n "${TEMPLATE}" ]; then python -c "from bidsapp.dataset.template import load_template; load_template('${TEMPLATE}')"; fi \
    && chmod -R a+rX /opt/templateflow

USER 1000:1000
WORKDIR /tmp
# Isolated mode, so that a PYTHONPATH or user packages that Apptainer lets in cannot change the results.
ENTRYPOINT ["/opt/gliometry/bin/python", "-I", "-m", "bidsapp"]
