# Images of eddypool and TaskFlow. From the root of the checkout:
#
#   docker build -f deploy/Dockerfile --target eddypool -t eddypool:0.1.0 .
#   docker build -f deploy/Dockerfile --target taskflow -t taskflow:0.1.0 .
#
# The tests check the list of libraries and the user. They do not run a Docker engine, and these
# images have not been built by one.

FROM debian:12-slim AS build
WORKDIR /eddy
COPY scripts/install-packages scripts/packages.txt scripts/
RUN scripts/install-packages run
COPY . .
RUN cmake --preset release -DEDDY_TESTS=OFF \
    && cmake --build --preset release --target eddypool taskflow

FROM debian:12-slim AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libc-ares2 libc6 libdw1 \
        libidn12 libjansson4 libjemalloc2 libssl3 liburing2 libxxhash0 zlib1g \
    && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin eddy

# Mount the configuration at /etc/eddypool.
FROM base AS eddypool
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libldap-2.5-0 libpam0g libsystemd0 \
    && rm -r /var/lib/apt/lists/*
COPY --from=build /eddy/build/release/bin/eddypool /usr/local/bin/
USER 10001:10001
EXPOSE 6432
ENTRYPOINT ["eddypool"]
CMD ["/etc/eddypool/eddypool.ini"]

FROM base AS taskflow
RUN apt-get update \
    && apt-get install --yes --no-install-recommends imagemagick libcrypt1 libcurl4 libhiredis0.14 \
    && rm -r /var/lib/apt/lists/* \
    && install -d -o eddy -g eddy /data
COPY --from=build /eddy/build/release/bin/taskflow /usr/local/bin/
ENV HOST=0.0.0.0 PORT=3000 DATA_DIR=/data
USER 10001:10001
EXPOSE 3000
ENTRYPOINT ["taskflow"]
