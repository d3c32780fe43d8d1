# From the project's root, after `mvn package`:
#   docker build -f ops/Dockerfile -t ingest-gc:6.0.0 .
FROM eclipse-temurin:17-jre
ADD target/ingest-gc-6.0.0.tar.gz /opt/
# The first start makes the class-data cache, which a container with a read-only file system could not.
RUN ln -s ingest-gc-6.0.0 /opt/ingest-gc && ln -s /opt/ingest-gc/bin/ingest-gc /usr/local/bin/ && ingest-gc --version
USER 65532:65532
ENTRYPOINT ["ingest-gc"]
CMD ["--help"]
