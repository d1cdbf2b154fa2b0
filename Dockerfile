# docker build --tag REGISTRY/refreshd:0.1.0 .

FROM docker.io/library/rust:1.95-trixie AS source
WORKDIR /source
COPY . .

FROM source AS build
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked --package refreshd && strip -o /refreshd target/release/refreshd

# With caches of its own, so that it runs beside the build.
FROM source AS notices
RUN --mount=type=cache,id=notices-registry,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=notices-target,target=/source/target,sharing=locked \
    deploy/notices/write /THIRD-PARTY-NOTICES

# The same Debian's C library and certificate authorities, with no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
LABEL org.opencontainers.image.title=refreshd org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /refreshd /usr/local/bin/refreshd
COPY --from=notices /source/LICENSE /THIRD-PARTY-NOTICES /usr/share/doc/refreshd/
# As numbers, since Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/refreshd"]
