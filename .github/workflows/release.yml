name: Release

on:
  push:
    tags: ["v[0-9]*"]
  # Started by hand on a branch, it tests, builds and packages, but publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: release-${{ github.ref }}

jobs:
  test:
    name: CI
    uses: ./.github/workflows/ci.yml

  # It restores no cache, so that a release holds nothing that another run has built.
  build:
    name: Build for ${{ matrix.architecture }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    # This is the Dockerfile's builder, and it decides which glibc and OpenSSL the binary needs.
    container: rust:1.95-bookworm
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    steps:
      - &checkout
        uses: actions/checkout@v7
        with:
          persist-credentials: false
      - if: github.ref_type == 'tag'
        run: scripts/release check "$GITHUB_REF_NAME"
      - run: scripts/on-runner scripts/release build
      - uses: actions/upload-artifact@v7
        with:
          name: build-${{ matrix.architecture }}
          path: target/dist
          if-no-files-found: error
          overwrite: true

  publish:
    name: Package and publish
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    env:
      IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
      CHART_REPOSITORY: ${{ vars.CHART_REPOSITORY }}
    steps:
      - *checkout
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - uses: actions/download-artifact@v8
        with:
          pattern: build-*
          merge-multiple: true
          path: target/dist
      - run: scripts/release package
      - if: github.ref_type == 'tag'
        run: scripts/release push
        env:
          REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      - if: github.ref_type == 'tag'
        run: scripts/release announce
        env:
          GH_TOKEN: ${{ github.token }}
