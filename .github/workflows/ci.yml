name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  # There is neither nvcc nor a GPU here, so this builds and tests the CPU back end.
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: debian:12
      # The tests kill daemons, which something must reap, and Chromium needs shared memory.
      options: --init --shm-size 2g
    env:
      XDG_CACHE_HOME: /cache
      CCACHE_MAXSIZE: 1G
    steps:
      - name: Install what the actions need
        run: |
          apt-get update -qq
          apt-get install -qq -y --no-install-recommends ca-certificates git zstd
          git config --system --add safe.directory "$GITHUB_WORKSPACE"

      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # tests/compat builds from the last release

      - name: Install micromamba, for packages/conda-forge.txt
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false

      - name: Restore the caches of ccache and clang-tidy
        id: caches
        uses: actions/cache/restore@v4
        with:
          path: |
            /cache/ccache
            /cache/nightjar/clang-tidy
          key: debian-12-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: debian-12-

      - run: .ci/run

      - name: Save the caches, after a failure too
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: |
            /cache/ccache
            /cache/nightjar/clang-tidy
          key: ${{ steps.caches.outputs.cache-primary-key }}
