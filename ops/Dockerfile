# From the project's root, after `mvn package`:
#   docker build -f ops/Dockerfile -t ingest-gc:3.0.0 .
FROM eclipse-temurin:17-jre
COPY target/ingest-gc.jar /app/ingest-gc.jar
USER 65532:65532
# Memory does not grow with the tables, and a run is over before the optimising compiler pays for itself.
ENTRYPOINT ["java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", "/app/ingest-gc.jar"]
CMD ["--help"]
