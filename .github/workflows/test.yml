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
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - id: list
        name: List tox's default environments
        shell: bash
        run: |
          names=$(./pinbook dev -- tox list -d --no-desc | jq --raw-input . | jq --slurp --compact-output .)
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
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - if: matrix.environment == 'command'
        run: sudo apt-get update -qq && sudo apt-get install -qqy docker-registry
      - run: ./pinbook dev -- tox run -e "$ENVIRONMENT"
        env:
          ENVIRONMENT: ${{ matrix.environment }}
          # The pages use every recipe, and one runner has no room for five images.
          PINBOOK_TEST_RUNTIME: ${{ matrix.environment == 'docs' && 'venv' || 'auto' }}

  reproduce:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - run: ./pinbook reproduce paddle-liveplot
