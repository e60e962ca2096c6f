name: Latest releases

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency: latest

jobs:
  # Framework code runs here, so there are no secrets and no write token.
  measure:
    runs-on: ubuntu-latest
    timeout-minutes: 180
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
      - run: nox -s latest
      - run: git diff > build/latest.patch
      - uses: actions/upload-artifact@v4
        with:
          name: latest
          path: build/latest.*

  # This job can write, so it runs nothing that the other one made, and takes only data from it.
  propose:
    needs: measure
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: latest
          path: ${{ runner.temp }}/latest
      - run: >-
          git apply --allow-empty --include=README.md --include='reports/published/*.json'
          --include='probes/*/requirements.txt' --include='probes/*/package*.json' "$RUNNER_TEMP/latest/latest.patch"
      - uses: peter-evans/create-pull-request@v7
        with:
          branch: latest-releases
          title: Measure the latest releases
          commit-message: Measure the latest releases
          body-path: ${{ runner.temp }}/latest/latest.md
