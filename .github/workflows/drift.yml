name: drift

# A failed job means that a newer release breaks that recipe. Its locks still work.
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  matrix:
    runs-on: ubuntu-24.04
    outputs:
      recipes: ${{ steps.list.outputs.recipes }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - id: list
        name: List the recipes
        shell: bash
        run: |
          names=$(jq --null-input --compact-output '$ARGS.positional | map(split("/")[1])' --args recipes/*/recipe.toml)
          echo "recipes=$names" >> "$GITHUB_OUTPUT"

  drift:
    needs: matrix
    name: ${{ matrix.recipe }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        recipe: ${{ fromJSON(needs.matrix.outputs.recipes) }}
    steps:
      # This job runs releases that no lock has vouched for, so it leaves them no token.
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Let drift take its checks off the network
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Try today's releases
        shell: bash
        run: ./pinbook drift "$RECIPE" | tee "$RUNNER_TEMP/report.txt"
        env:
          RECIPE: ${{ matrix.recipe }}
      - name: Show the report on the run's page
        if: ${{ !cancelled() }}
        run: sed 's/^/    /' "$RUNNER_TEMP/report.txt" >> "$GITHUB_STEP_SUMMARY"
