name: Set up
description: Installs micromamba, and restores Cargo's builds and the testbed's downloads.

inputs:
  save:
    description: Whether this job also saves the caches. Only a job that fills them completely should.
    default: "false"

runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v3
      with:
        init-shell: none
    - uses: Swatinem/rust-cache@v2
      with:
        shared-key: tests
        save-if: ${{ inputs.save }}
    # The recipes do not notice every change of a version, so only a cache with the exact key is used.
    - if: inputs.save == 'true'
      uses: actions/cache@v6
      with:
        path: ~/.cache/tributary-testbed
        key: testbed-${{ hashFiles('tests/testbed/*', 'tests/harness/requirements.txt') }}
    - if: inputs.save != 'true'
      uses: actions/cache/restore@v6
      with:
        path: ~/.cache/tributary-testbed
        key: testbed-${{ hashFiles('tests/testbed/*', 'tests/harness/requirements.txt') }}
