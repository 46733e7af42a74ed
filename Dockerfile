# Any image with Python 3.15 or later, and its venv module, will do.
ARG BASE_IMAGE=python:3.15-slim-trixie

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/levy
WORKDIR /source
COPY requirements/runtime.txt ./
RUN /opt/levy/bin/pip install --no-cache-dir -r runtime.txt
COPY pyproject.toml README.md ./
COPY app app
COPY levy_client levy_client
RUN /opt/levy/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE_IMAGE}
COPY --from=build /opt/levy /opt/levy
ENV PATH=/opt/levy/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    LEVY_HOST=0.0.0.0 \
    LEVY_HTTP_PORT=8000
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['LEVY_HTTP_PORT'])); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
# The exec form makes the supervisor process 1, so SIGTERM reaches it.
ENTRYPOINT ["levy-api"]
