# A tag such as v0.2.0 makes a draft release. Started by hand, this only builds and tries the packages.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  package:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      RUST: "1.95"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUST" --profile minimal && rustup default "$RUST"
      - name: Build on Debian 12, whose C library is older than the runner's
        if: runner.os == 'Linux'
        run: |
          docker run --rm --user "$(id -u)" --volume "$PWD:/sayso" --workdir /sayso "rust:$RUST-bookworm" \
            cargo build --release --locked
      - name: Build
        if: runner.os == 'macOS'
        run: cargo build --release --locked
      - name: Check the tag
        if: github.ref_type == 'tag'
        run: test "$(target/release/sayso --version)" = "sayso ${GITHUB_REF_NAME#v}"
      - run: packaging/pack.py target/release/sayso dist
      - name: Allow user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: packaging/check.py dist/*
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  release:
    if: github.event_name == 'push'
    needs: [test, package]
    runs-on: ubuntu-24.04
    permissions:
      contents: write # to create the release
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          merge-multiple: true
      - run: sha256sum sayso-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes sayso-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
