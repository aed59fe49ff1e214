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
          fetch-depth: 2 # the pull request merged into its base branch, and that branch
          submodules: recursive
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Referee
        run: pipx install --python "$(command -v python)" "referee[model] @ $REFEREE_SOURCE"
      # Yours: install what the config's commands need.
      - name: Compare with the base branch
        # The event's base.sha can be older than the merge, and the branch's own changes would then be judged too.
        run: referee compare HEAD^1 HEAD --max-regression 5% 2>&1 | tee "$RUNNER_TEMP/verdict.txt"
      - name: Show the verdict
        if: ${{ !cancelled() }}
        run: |
          if [ -f "$RUNNER_TEMP/verdict.txt" ]; then
            sed 's/^/    /' "$RUNNER_TEMP/verdict.txt" >> "$GITHUB_STEP_SUMMARY"
          fi

  # The proposer can read all that this job holds, so its token cannot write.
  series:
    name: Nightly series
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 75 # more than --time below
    concurrency: referee-series
    outputs:
      packed: ${{ steps.pack.outputs.packed }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          submodules: recursive
          lfs: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Referee
        run: pipx install --python "$(command -v python)" "referee[model] @ $REFEREE_SOURCE"
      # Yours: install what the config's commands and its proposer need.
      - name: Keep pushes on this machine # set `push: true` in referee.yaml; the next job sends them on
        run: |
          git clone --quiet --bare . "$RUNNER_TEMP/outbox.git"
          git remote set-url --push origin "file://$RUNNER_TEMP/outbox.git"
          mkdir -p .git/lfs/objects "$RUNNER_TEMP/result/lfs"
          touch "$RUNNER_TEMP/began"
      - name: Run a series
        # Yours: the proposer's key, for example
        # env:
        #   ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: referee run --time 1h --json > "$RUNNER_TEMP/result/series.json"
      - name: Show the report and pack the result
        id: pack
        if: always()
        run: |
          result=$RUNNER_TEMP/result
          [ -s "$result/series.json" ] || exit 0
          cat "$(jq -r .report "$result/series.json")" >> "$GITHUB_STEP_SUMMARY"
          if [ "$(jq -r .status "$result/series.json")" = improved ]; then referee show --pr > "$result/pr.md"; fi
          git bundle create --quiet "$result/refs.bundle" \
            --glob="refs/referee/$(jq -r .series "$result/series.json")/*" --not "$GITHUB_SHA"
          find .git/lfs/objects -type f -newer "$RUNNER_TEMP/began" -exec cp {} "$result/lfs" ';'
          echo packed=true >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        if: always() && steps.pack.outputs.packed
        with:
          name: result
          path: ${{ runner.temp }}/result

  # This job can write, so it runs nothing from the series, and pushes only new refs of Referee's own.
  deliver:
    name: Push and open a pull request
    needs: series
    if: ${{ !cancelled() && needs.series.outputs.packed }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write # and, in the repository's settings, allow Actions to create pull requests
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          lfs: true
      - uses: actions/download-artifact@v4
        with:
          name: result
          path: ${{ runner.temp }}/result
      - name: Deliver
        env:
          # A pull request opened with this token starts no CI. With a personal or an app's token, it does.
          GH_TOKEN: ${{ github.token }}
        run: |
          result=$RUNNER_TEMP/result
          for object in "$result"/lfs/*; do
            [ ! -f "$object" ] || git lfs clean < "$object" > /dev/null
          done
          git fetch --quiet "$result/refs.bundle" 'refs/referee/*:refs/referee/*'
          git push --quiet origin 'refs/referee/*:refs/referee/*'
          [ "$(jq -r .status "$result/series.json")" = improved ] || exit 0
          branch=autoresearch/$(jq -r '.branch | ltrimstr("autoresearch/")' "$result/series.json")
          git branch -- "$branch" "$(jq -r .result "$result/series.json")"
          git push --quiet origin "refs/heads/$branch"
          gh pr create --base "$GITHUB_REF_NAME" --head "$branch" --title "Referee: $branch" \
            --body-file - < "$result/pr.md"
