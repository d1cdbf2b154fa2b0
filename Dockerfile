# docker build --tag REGISTRY/refreshd:0.1.0 .

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked --package refreshd && strip -o /refreshd target/release/refreshd

# The same Debian's C library and certificate authorities, with no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title=refreshd org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /refreshd /usr/local/bin/refreshd
COPY LICENSE /usr/share/doc/refreshd/LICENSE
# As numbers, since Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/refreshd"]
