# The server's image. Build it from the top of the repository: docker build -f packaging/server/Dockerfile .
FROM rust:1-bookworm AS build
COPY . /src
RUN cargo install --locked --path /src/crates/sayso --root /out

FROM debian:bookworm-slim
# Roots for PostgreSQL and the webhook, zones for customers' sentences, and curl for the health check.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 7296 sayso \
    && install -d -o sayso -m 700 /home/sayso/.config /home/sayso/.config/sayso
COPY --from=build /out/bin/sayso /usr/local/bin/sayso
USER sayso
EXPOSE 7296
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:7296/health"]
ENTRYPOINT ["sayso"]
CMD ["serve", "--listen", "0.0.0.0:7296"]
