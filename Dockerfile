# docker build -t warmgate .
FROM debian:12-slim AS build
COPY . /source
RUN /source/tools/package

FROM debian:12-slim
RUN --mount=from=build,source=/source/build,target=/build \
    useradd --system --uid 999 --user-group --home-dir /var/lib/warmgate warmgate \
    && apt-get update \
    && apt-get install --yes --no-install-recommends /build/warmgate_*.deb \
    && rm -r /var/lib/apt/lists/* \
    && install -d -o warmgate -g warmgate -m 700 /var/lib/warmgate
USER 999
ENV WARMGATE_JOURNAL_DIR=/var/lib/warmgate/journal
WORKDIR /var/lib/warmgate
VOLUME /var/lib/warmgate
EXPOSE 8080 8081
ENTRYPOINT ["warmgate"]
CMD ["serve", "-c", "/etc/warmgate/warmgate.yaml", "--listen", "0.0.0.0:8080"]
