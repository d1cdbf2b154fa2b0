# A tag such as v0.1.0 publishes the image and the chart under the repository's own name, and a release with binaries.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  # The Dockerfile's. A runner's own is newer, and its clippy would fail an unchanged tree.
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - id: names
        name: The tag is the program's version
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "refreshd").version')
          test "$GITHUB_REF_NAME" = "v$version"
          printf 'version=%s\nimage=%s\n' "$version" "ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/run

  binary:
    needs: check
    strategy:
      matrix:
        include:
          # An older system, so that the binary runs with older C libraries.
          - {runner: ubuntu-24.04, container: "rust:1.95-bookworm", platform: linux-amd64}
          - {runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm", platform: linux-arm64}
          - {runner: macos-15, container: "", platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      NAME: refreshd-${{ needs.check.outputs.version }}-${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --release --locked --package refreshd
      - run: target/release/refreshd replay examples/lab/events.jsonl.zst --config examples/lab/config.yaml
      - run: |
          mkdir "$NAME"
          cp target/release/refreshd LICENSE "$NAME"
          deploy/notices/write "$NAME/THIRD-PARTY-NOTICES"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: "*.tar.gz"

  image:
    needs: check
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    permissions: {contents: read, packages: write}
    env:
      TAG: ${{ needs.check.outputs.image }}:${{ needs.check.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - run: docker build --tag "$TAG" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - run: docker run --rm --read-only --interactive "$TAG" replay - <examples/lab/events.jsonl.zst
      - env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$TAG"

  publish:
    needs: [check, binary, image]
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.check.outputs.image }}
      VERSION: ${{ needs.check.outputs.version }}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v8
        with: {path: dist, merge-multiple: true}
      - name: One tag for both architectures
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: The chart, with that image as its default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' deploy/chart/values.yaml
          helm package deploy/chart --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/refreshd-$VERSION.tgz" "oci://$IMAGE/charts"
      - name: The release
        working-directory: dist
        run: |
          sha256sum refreshd-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file ../CHANGELOG.md ./*
