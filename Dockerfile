# Any Debian-like image with Python 3.11 or later, as python3, and its venv module.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/classmark/venv \
    UV_PYTHON_DOWNLOADS=never \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --quiet --no-cache-dir uv==0.14.0
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --locked --no-default-groups --extra postgres --extra s3 --no-install-project

COPY . .
# `false` leaves out bill-topics, whose licence forbids commercial use.
ARG NON_COMMERCIAL_MODELS=true
RUN [ "$NON_COMMERCIAL_MODELS" = true ] || rm -r models/classmark_models/bill-topics
RUN /opt/uv/bin/uv sync --locked --no-default-groups --extra postgres --extra s3 --no-editable \
    && install -D --mode 755 k8s/image/classmark /opt/classmark/bin/classmark \
    && sh k8s/image/fill-cache \
    && chmod -R a+rX,go-w /opt/classmark

FROM build AS slim
RUN apt-get update -qq && apt-get install -qq --no-install-recommends binutils > /dev/null \
    && sh k8s/image/slim

FROM ${BASE_IMAGE} AS runtime
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp classmark \
    && install -d --owner 10001 --group 0 --mode 770 /var/lib/classmark
ENV PATH=/opt/classmark/bin:/opt/classmark/venv/bin:$PATH \
    CLASSMARK_HOME=/var/lib/classmark \
    CLASSMARK_LOG_FORMAT=json
# Numbers, since Kubernetes cannot tell whether a name is root.
USER 10001:10001
WORKDIR /var/lib/classmark
VOLUME /var/lib/classmark
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["classmark"]
# With no key this serves only the starter models: see docs/access.md.
CMD ["serve", "--host", "0.0.0.0"]

# `--target serving` leaves out the libraries that only training needs.
FROM runtime AS serving
COPY --from=slim /opt/classmark /opt/classmark
# It holds no bytecode, so a container compiles what it imports, once.
ENV PYTHONPYCACHEPREFIX=/tmp/bytecode

# The default, which does everything.
FROM runtime AS full
COPY --from=build /opt/classmark /opt/classmark
