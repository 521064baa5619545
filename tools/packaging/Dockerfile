# From the top of the source tree: docker build -f tools/packaging/Dockerfile -t ringfence .
FROM debian:12 AS build
COPY . /source
RUN /source/tools/scripts/install-packages package \
 && cmake -S /source -B /build -G Ninja -DCMAKE_INSTALL_PREFIX=/usr \
 && cmake --build /build --target package

FROM debian:12-slim
COPY --from=build /build/*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER nobody
ENTRYPOINT ["ringfence"]
CMD ["doctor"]
