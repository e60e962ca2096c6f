name: Test

on:
  push:
    branches: [main]
  pull_request:

# Framework code runs here, so there are no secrets and no write token.
permissions:
  contents: read

jobs:
  nox:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        session: [tests, agree]
        include:
          - { os: ubuntu-latest, session: lint }
          - { os: ubuntu-latest, session: probe-types }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    env:
      BASEPROBE_THROWAWAY_RUNNER: "1"
      SESSION: ${{ matrix.session }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - run: pip install nox uv
      - run: nox -s "$SESSION"
