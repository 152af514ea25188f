FROM python:3.11.14-slim-bookworm AS base
ENV PATH=/opt/flowdrop/bin:$PATH PYTHONUNBUFFERED=1

FROM base AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md LICENSE NOTICE ./
COPY flowdrop_temporal flowdrop_temporal
RUN python -m venv /opt/flowdrop \
    && /opt/flowdrop/bin/pip install --no-cache-dir -c requirements.lock '.[agents,api,cli,markup,notify,otlp,s3]'

# git and Node come from conda-forge, and stay in this stage. The argument can name a git mirror.
FROM build AS editor
ARG FLOWDROP_EDITOR
RUN pip install --no-cache-dir -c requirements.lock py-rattler \
    && flowdrop-temporal editor --build-only /opt/editor

FROM base
COPY --from=build /opt/flowdrop /opt/flowdrop
COPY --from=editor /opt/editor /opt/editor
ENV FLOWDROP_EDITOR=/opt/editor
# A new volume takes the owner and the files of the folder that it is mounted on.
COPY examples/hello.yml /data/workflows/
RUN useradd --uid 10001 --create-home flowdrop \
    && mkdir /data/blobs \
    && chown -R flowdrop /data
USER 10001
WORKDIR /home/flowdrop
ENTRYPOINT ["flowdrop-temporal"]
CMD ["worker"]
