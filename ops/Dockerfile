# From the repository's root: docker build -f ops/Dockerfile -t promptd:0.1.0 .

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release --bin promptd \
    && install -D --strip target/release/promptd /image/usr/local/bin/promptd \
    && install -D -m 644 -t /image/usr/share/doc/promptd LICENSE-APACHE LICENSE-MIT \
    && scripts/licences.py >/image/usr/share/doc/promptd/third-party.txt

FROM debian:bookworm-slim
# The certificates are for calls to model providers and webhooks.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 700 -o 10001 -g 10001 /var/lib/promptd
COPY --from=build /image/ /
USER 10001:10001
ENV PROMPTD_DATA=/var/lib/promptd PROMPTD_LISTEN=0.0.0.0:7420
VOLUME /var/lib/promptd
EXPOSE 7420
ENTRYPOINT ["promptd"]
CMD ["serve"]
