FROM python:3.11-slim AS build
ARG EXTRAS=compare,inception,main-text,parquet
WORKDIR /source
COPY pyproject.toml README.md constraints.txt ./
COPY core core
COPY worker worker
COPY service service
RUN python -m venv /opt/geiton \
    && /opt/geiton/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --create-home --uid 1000 geiton
COPY --from=build /opt/geiton /opt/geiton
ENV PATH=/opt/geiton/bin:$PATH \
    NUMBA_CACHE_DIR=/home/geiton/.cache/numba
USER 1000
WORKDIR /home/geiton
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["geiton"]
CMD ["api", "--host", "0.0.0.0"]
