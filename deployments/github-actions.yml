# Copy this file to .github/workflows/referee.yml, and fill in REFEREE_SOURCE and the steps marked "Yours".
name: Referee

on:
  pull_request:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

env:
  # Referee is not on PyPI. Give its git URL, and pin a commit.
  REFEREE_SOURCE: git+https://YOUR-HOST/YOUR-PATH/referee.git@YOUR-COMMIT

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail, so that a pipe does not hide a REJECT

jobs:
  gate:
    name: No regression
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the gate needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Referee
        run: pipx install --python "$(command -v python)" "$REFEREE_SOURCE"
      # Yours: install what the config's commands need.
      - name: Compare with the base branch
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: referee compare "$BASE" HEAD --max-regression 5% 2>&1 | tee "$RUNNER_TEMP/verdict.txt"
      - name: Show the verdict
        if: ${{ !cancelled() }}
        run: |
          if [ -f "$RUNNER_TEMP/verdict.txt" ]; then
            sed 's/^/    /' "$RUNNER_TEMP/verdict.txt" >> "$GITHUB_STEP_SUMMARY"
          fi

  series:
    name: Nightly series
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 75 # more than --time below
    concurrency: referee-series
    permissions:
      contents: write # for `push: true` in referee.yaml, without which the result is lost with this machine
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Referee
        run: pipx install --python "$(command -v python)" "$REFEREE_SOURCE"
      # Yours: install what the config's commands and its proposer need.
      - name: Run a series
        # Yours: the proposer's key, for example
        # env:
        #   ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: referee run --time 1h --json > "$RUNNER_TEMP/result.json"
      - name: Show the report
        if: always()
        run: |
          if [ -s "$RUNNER_TEMP/result.json" ]; then
            cat "$(jq -r .report "$RUNNER_TEMP/result.json")" >> "$GITHUB_STEP_SUMMARY"
          fi
