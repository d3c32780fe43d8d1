# Builds ingest-gc from source, so only Docker is needed. In the root of a clone:
#   docker build -f ops/Dockerfile -t ingest-gc .

# BUILD_IMAGE needs a JDK 17 and Maven. RUNTIME_IMAGE needs Java 17 or later and a POSIX shell.
ARG BUILD_IMAGE=maven:3.9-eclipse-temurin-17
ARG RUNTIME_IMAGE=eclipse-temurin:17-jre

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN mvn --batch-mode --no-transfer-progress package -Dmaven.test.skip=true \
    && mkdir /unpacked && tar -xzf target/ingest-gc-*.tar.gz -C /unpacked

FROM ${RUNTIME_IMAGE}
COPY --from=build /unpacked/ /opt/
# The first start makes the class-data cache, which a container with a read-only file system could not.
RUN cd /opt && ln -s ingest-gc-* ingest-gc && ln -s /opt/ingest-gc/bin/ingest-gc /usr/local/bin/ && ingest-gc --version
USER 65532:65532
ENTRYPOINT ["ingest-gc"]
CMD ["--help"]
