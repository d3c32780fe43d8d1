# Builds an image of ingest-gc from source. Only Docker is required. Run this command in the root of the repository:
#   docker build -f ops/Dockerfile -t ingest-gc .

# BUILD_IMAGE must contain JDK 17 and Maven. RUNTIME_IMAGE must contain Java 17 or later and a POSIX shell.
ARG BUILD_IMAGE=maven:3.9-eclipse-temurin-17
ARG RUNTIME_IMAGE=eclipse-temurin:17-jre

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN mvn --batch-mode --no-transfer-progress package -Dmaven.test.skip=true \
    && mkdir /unpacked && tar -xzf target/ingest-gc-*.tar.gz -C /unpacked

FROM ${RUNTIME_IMAGE}
COPY --from=build /unpacked/ /opt/
# Run ingest-gc once so that the launcher creates its class-data cache, which shortens start-up. A container with a
# read-only file system could not create the cache later.
RUN cd /opt && ln -s ingest-gc-* ingest-gc && ln -s /opt/ingest-gc/bin/ingest-gc /usr/local/bin/ && ingest-gc --version
USER 65532:65532
ENTRYPOINT ["ingest-gc"]
CMD ["--help"]
