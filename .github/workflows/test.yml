name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  matrix:
    runs-on: ubuntu-24.04
    outputs:
      environments: ${{ steps.list.outputs.environments }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - id: list
        name: List tox's environments
        shell: bash
        run: |
          names=$(./pinbook dev -- tox list --no-desc | jq --raw-input . | jq --slurp --compact-output .)
          echo "environments=$names" >> "$GITHUB_OUTPUT"

  tox:
    needs: matrix
    name: ${{ matrix.environment }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        environment: ${{ fromJSON(needs.matrix.outputs.environments) }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: ./pinbook dev -- tox run -e "$ENVIRONMENT"
        env:
          ENVIRONMENT: ${{ matrix.environment }}
