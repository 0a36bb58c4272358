# A pull request runs what it can affect. Anything else runs everything. docs/ci.md has the rules.
name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      gpu:
        description: Also run the tests on a GPU runner
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  BASE: ${{ github.event.pull_request.base.sha }} # empty unless this is a pull request

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      chosen: ${{ steps.changes.outputs.chosen }}
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - id: changes
        run: |
          if [ -n "$BASE" ]; then changes=("$BASE"); else changes=(--all); fi
          chosen=$(python -m tools.changes --json "${changes[@]}")
          echo "chosen=$chosen" >>"$GITHUB_OUTPUT"

  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: make lint

  test:
    needs: plan
    if: fromJSON(needs.plan.outputs.chosen).lines[0]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        line: ${{ fromJSON(needs.plan.outputs.chosen).lines }}
    env:
      LINE: ${{ matrix.line }}
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: if [ -n "$BASE" ]; then make test-changed; else make test ARGS="--cuda-line=$LINE"; fi

  threads:
    needs: plan
    if: fromJSON(needs.plan.outputs.chosen).tests['tests/threads']
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.14t" }
      - run: make test-threads PYTHON=python

  docs:
    needs: plan
    if: fromJSON(needs.plan.outputs.chosen).docs
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: make docs

  sdist:
    needs: plan
    if: fromJSON(needs.plan.outputs.chosen).packages
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: make check-dist
      - uses: actions/upload-artifact@v4
        with: { name: sdist, path: dist/*.tar.gz }

  wheels:
    needs: plan
    if: fromJSON(needs.plan.outputs.chosen).packages
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: make wheels
      - uses: actions/upload-artifact@v4
        with: { name: "wheels-${{ matrix.runner }}", path: dist/wheels/*.whl }

  # Needs a runner of your own with the label `gpu`, so it never runs a pull request's code.
  gpu:
    if: inputs.gpu || (github.event_name == 'push' && vars.GPU_RUNNER == 'true')
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: nvidia-smi
      - run: make test ARGS=--cuda-driver=gpu
