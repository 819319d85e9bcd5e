# Copy this to .github/workflows/, and openmpi.toml to .github/. docs/guides/ci.md has the rest.
name: MPI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # Where pip finds ompibuild: a submodule, a wheel, or git+https://HOST/PATH@COMMIT.
  TOOL: ./third_party/ompibuild
  RECIPE: .github/openmpi.toml

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: true

      - name: Install ompibuild
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$TOOL"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          {
            echo "OMPIBUILD_PREFIX=$RUNNER_TEMP/openmpi"
            echo "OMPIBUILD_CACHE_DIR=$RUNNER_TEMP/cache"
            echo "OMPIBUILD_LOG_DIR=$RUNNER_TEMP/logs"
          } >> "$GITHUB_ENV"

      - name: Find the build's key
        id: build
        run: |
          ompibuild install --recipe "$RECIPE" --dry-run --json |
            python3 -c 'import json, sys; print("key=" + json.load(sys.stdin)["build"]["key"])' \
              >> "$GITHUB_OUTPUT"

      - name: Restore the build
        id: cache
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/cache
          key: ompibuild-${{ steps.build.outputs.key }}

      - name: Install Open MPI
        run: |
          ompibuild install --recipe "$RECIPE" --no-verify
          ompibuild env --shell dotenv >> "$GITHUB_ENV"

      # Saved now, so that a test that fails below costs no second build.
      - name: Save the build
        if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/cache
          key: ompibuild-${{ steps.build.outputs.key }}

      # On a runner with a GPU, leave out --host-only.
      - name: Verify Open MPI
        run: ompibuild verify --host-only --strict --junit "$RUNNER_TEMP/logs/verify.xml"

      - name: Run your own tests
        run: ompibuild run -n 4 -- python -m mpi4py.bench helloworld

      - name: Publish the JUnit file and the logs
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: ompibuild
          path: ${{ runner.temp }}/logs
