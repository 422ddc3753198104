# Any Debian image with Python 3.11 or later, pip and venv.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ARG EXTRAS=compare,inception,main-text,parquet
WORKDIR /source
COPY pyproject.toml README.md constraints.txt ./
COPY core core
COPY worker worker
COPY service service
# Only `geiton serve` needs py-rattler, to fetch a Redis.
RUN python -m venv /opt/geiton \
    && /opt/geiton/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]" \
    && /opt/geiton/bin/pip uninstall --yes py-rattler
RUN /opt/geiton/bin/geiton compile --portable

FROM ${BASE}
# Python's slim images come without bytecode, which a container could not keep.
# Any user may write the home folder, which takes downloaded corpora and encoders.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends hunspell-el \
    && rm -r /var/lib/apt/lists/* \
    && python -m compileall -q -x '/tests?/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')" \
    && useradd --create-home --uid 1000 geiton \
    && chmod 1777 /home/geiton
COPY --from=build /opt/geiton /opt/geiton
# With USER set, a library need not look up a uid that the image does not know.
ENV PATH=/opt/geiton/bin:$PATH HOME=/home/geiton USER=geiton
USER 1000
WORKDIR /home/geiton
VOLUME ["/home/geiton", "/tmp"]
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-I", "-c", "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:8000/ready/tagging')"]
ENTRYPOINT ["geiton"]
CMD ["api", "--host", "0.0.0.0"]
