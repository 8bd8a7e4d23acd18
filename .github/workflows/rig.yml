# Gates real rigs on self-hosted runners. docs/guides/gate.md says how to set one up.
name: Rig

# Never pull_request or pull_request_target: a fork's code must not reach a machine with an arm.
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    name: Gate ${{ matrix.rig }}
    # The repository variable is a JSON list of names, like ["arm_a"].
    if: vars.SO_BENCH_RIGS != ''
    strategy:
      fail-fast: false
      matrix:
        rig: ${{ fromJSON(vars.SO_BENCH_RIGS) }}
    runs-on: [self-hosted, linux, "${{ matrix.rig }}"]
    # One job to a rig. A job under way is never cancelled, since its arm may be in the air.
    concurrency:
      group: so-bench-${{ matrix.rig }}
      cancel-in-progress: false
    timeout-minutes: 20
    env:
      RIG: ${{ matrix.rig }}
      RESULTS: results/${{ github.run_id }}-${{ github.run_attempt }}
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install
        run: make env
      # With exec, a cancelled job's interrupt reaches the gate, which then parks the arm.
      - name: Gate
        run: |
          exec .venv/bin/so-bench gate --yes --port "/dev/so_bench/$RIG" --namespace "$RIG" \
            --rig "rigs/$RIG/rig.yaml" --model "rigs/$RIG/model.json" \
            --baseline "rigs/$RIG/baseline.yaml" --out "$RESULTS"
      - name: Show the summary
        if: always()
        run: |
          if [ -f "$RESULTS/summary.md" ]; then cat "$RESULTS/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi
      # Checkout empties the workspace, so the history lives outside it. It needs only gate.json.
      - name: Add the run to the history, and show the trend
        if: always()
        run: |
          [ -f "$RESULTS/gate.json" ] || exit 0
          history="${XDG_STATE_HOME:-$HOME/.local/state}/so_bench/history/$GITHUB_REPOSITORY/rig-${RIG//\//_}"
          mkdir -p "$history/${RESULTS##*/}"
          cp "$RESULTS/gate.json" "$history/${RESULTS##*/}/"
          .venv/bin/so-bench history "$history" --out "$RESULTS/history.html" --markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the bag, the report and the history's page
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: gate-${{ matrix.rig }}-${{ github.run_attempt }}
          path: ${{ env.RESULTS }}
          retention-days: 30
