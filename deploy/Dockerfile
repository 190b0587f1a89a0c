# From the root of the checkout: docker build -f deploy/Dockerfile -t socioscope:0.1.0 .
FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/socioscope/bin:$PATH

FROM base AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/socioscope \
    && pip install --no-cache-dir --only-binary :all: --constraint constraints.txt . \
    && sh deploy/docker/warm.sh /opt/socioscope/compiled \
    && install deploy/docker/entrypoint.sh /opt/socioscope/bin/entrypoint

FROM base
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/socioscope socioscope \
    && install -d -m 700 -o socioscope -g socioscope /var/lib/socioscope
COPY --from=build /opt/socioscope /opt/socioscope
ENV NUMBA_CACHE_DIR=/tmp/numba SOCIOSCOPE_LISTEN=0.0.0.0:8750
USER 10001:10001
WORKDIR /var/lib/socioscope
VOLUME /var/lib/socioscope
EXPOSE 8750
HEALTHCHECK --start-period=2m --timeout=10s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8750); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["entrypoint"]
CMD ["--help"]
