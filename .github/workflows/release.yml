name: release

# Tests each recipe's image, pushes it, and commits its digest to images/released.json.
# For a registry other than ghcr.io, set the secrets REGISTRY_USER and REGISTRY_PASSWORD.
on:
  workflow_dispatch:
    inputs:
      registry:
        description: Host and path to push to. By default, ghcr.io and this repository's name.
        type: string
      variant:
        type: choice
        options: [cpu, cuda, ascend]
      platform:
        type: choice
        options: [amd64, arm64]

permissions:
  contents: read

concurrency: release

defaults:
  run:
    shell: bash

env:
  VARIANT: ${{ inputs.variant }}
  PINBOOK_PLATFORM: ${{ inputs.platform }}

jobs:
  recipes:
    runs-on: ubuntu-24.04
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - id: list
        name: List the recipes that have this variant on this platform
        run: |
          names=$(docker buildx bake --print "$VARIANT" | jq --compact-output \
            '[.target[] | select(.platforms == ["linux/" + env.PINBOOK_PLATFORM]).args.RECIPE]')
          if [[ $names == '[]' ]]; then
            echo "::error::No recipe has a $VARIANT image for $PINBOOK_PLATFORM. See docs/support.md."
            exit 1
          fi
          echo "names=$names" >> "$GITHUB_OUTPUT"

  push:
    needs: recipes
    name: ${{ matrix.recipe }}
    runs-on: ${{ inputs.platform == 'arm64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    strategy:
      # A runner's disk holds one image, and each job commits to the same file.
      max-parallel: 1
      fail-fast: false
      matrix:
        recipe: ${{ fromJSON(needs.recipes.outputs.names) }}
    env:
      RECIPE: ${{ matrix.recipe }}
      PINBOOK_RELEASES: none
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          # The branch as the previous job left it. No token lies on disk while the tests run.
          ref: ${{ github.ref }}
          persist-credentials: false
      - name: Make room
        # A runner promises 14 GB. A CUDA image alone takes up to 13 GB.
        run: |
          sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift "$RUNNER_TOOL_CACHE"
          docker system prune --all --force
      - name: Use the image store that pushes a manifest as it was built
        run: |
          echo '{"features": {"containerd-snapshotter": true}}' | sudo tee /etc/docker/daemon.json
          sudo systemctl restart docker
      - run: ./pinbook test "$RECIPE" --runtime docker --variant "$VARIANT"
      - name: Push
        env:
          REGISTRY: ${{ inputs.registry }}
          LOGIN: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          GH_TOKEN: ${{ github.token }}
        run: |
          registry=${REGISTRY:-ghcr.io/${GITHUB_REPOSITORY,,}}
          if [[ $registry == ghcr.io/* ]]; then
            LOGIN=$GITHUB_ACTOR PASSWORD=$GH_TOKEN
          fi
          docker login "${registry%%/*}" --username "$LOGIN" --password-stdin <<< "$PASSWORD"
          ./pinbook release "$RECIPE" --variant "$VARIANT" --registry "$registry"
      - name: Commit the digest
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add images/released.json
          git diff --cached --quiet && exit
          gh auth setup-git
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git commit --message "Record the released $RECIPE:$VARIANT image"
          git pull --rebase
          git push
