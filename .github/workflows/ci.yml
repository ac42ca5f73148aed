name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: Lint and test
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The scripts install what they need as root on Debian. The test cluster also needs privileges, the host's cgroups,
    # and a /tmp that is not an overlay, since containerd makes overlays of its own there.
    container:
      image: rust:1.95-bookworm
      options: --init --privileged --cgroupns host --volume /tmp
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          save: ${{ github.ref == 'refs/heads/main' }}
      - run: scripts/on-runner .ci/run
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: cluster-logs
          path: /tmp/tmp.*/*.log
          if-no-files-found: ignore
          overwrite: true
