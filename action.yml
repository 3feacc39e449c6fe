name: sayso audit
description: Shows where an AI agent can act with no gate, or unprompted with no consent and no notice
branding:
  icon: shield
  color: orange

inputs:
  path:
    description: The folder to audit
    default: .
  fail-on:
    description: "The lowest tier that fails the job: release-blocker, fix-this-sprint or backlog"
    default: release-blocker
  baseline:
    description: A file from `sayso audit --write-baseline`, whose findings are accepted
    default: ""
  diff:
    description: Report only what is new since this commit, which the checkout must hold
    default: ""
  expect-agents:
    description: Set to true to fail if no agent is found
    default: "false"
  sarif:
    description: Also write a SARIF report to this file
    default: ""

runs:
  using: composite
  steps:
    - name: Build sayso, unless it is installed
      shell: bash
      run: |
        command -v sayso && exit 0
        # The project under audit may pin an older Rust, by a file in its folder or by a default.
        cd "$RUNNER_TEMP"
        if command -v rustup; then
          RUSTUP_TOOLCHAIN=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
          export RUSTUP_TOOLCHAIN
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
        fi
        cargo install --locked --path "$GITHUB_ACTION_PATH/crates/sayso" --root "$RUNNER_TEMP/sayso"
        echo "$RUNNER_TEMP/sayso/bin" >> "$GITHUB_PATH"
    - name: Audit
      shell: bash
      env:
        AUDIT_PATH: ${{ inputs.path }}
        FAIL_ON: ${{ inputs.fail-on }}
        BASELINE: ${{ inputs.baseline }}
        DIFF: ${{ inputs.diff }}
        EXPECT_AGENTS: ${{ inputs.expect-agents }}
        SARIF: ${{ inputs.sarif }}
      run: |
        audit=(sayso audit "--fail-on=$FAIL_ON")
        if [ -n "$BASELINE" ]; then audit+=("--baseline=$BASELINE"); fi
        if [ -n "$DIFF" ]; then audit+=("--diff=$DIFF"); fi
        if [ "$EXPECT_AGENTS" = true ]; then audit+=(--expect-agents); fi
        # Only the last run decides the job, and only it prints any error.
        "${audit[@]}" --format markdown -- "$AUDIT_PATH" >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || true
        if [ -n "$SARIF" ]; then
          : > "$SARIF"
          "${audit[@]}" --format sarif -- "$AUDIT_PATH" > "$SARIF" 2> /dev/null || true
        fi
        "${audit[@]}" --format github -- "$AUDIT_PATH"
