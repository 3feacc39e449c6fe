name: sayso run
description: Runs an agent in a sandbox, where whatever cannot be taken back needs a grant or becomes a question
branding:
  icon: shield
  color: orange

inputs:
  command:
    description: The shell command to run
    required: true
  job:
    description: The job whose grants apply
    default: ci
  server:
    description: The sayso server that holds the grants and takes the questions. With none, nothing is granted
    default: ""
  token:
    description: A worker token for that server
    default: ""
  flags:
    description: Further flags of `sayso run`, such as --max-spend 5
    default: ""
  fail-on-hold:
    description: Set to true to fail the step if an action was held
    default: "false"

outputs:
  status:
    description: The exit status of `sayso run`
    value: ${{ steps.run.outputs.status }}

runs:
  using: composite
  steps:
    - name: Build sayso, unless it is installed
      shell: bash
      run: |
        command -v sayso && exit 0
        cargo install --locked --path "$GITHUB_ACTION_PATH/../crates/sayso" --root "$RUNNER_TEMP/sayso"
        echo "$RUNNER_TEMP/sayso/bin" >> "$GITHUB_PATH"
    - name: Let sayso make user namespaces
      shell: bash
      run: |
        if grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
          sayso run --apparmor-profile | sudo apparmor_parser -r
        fi
    - name: Run
      id: run
      shell: bash
      env:
        SAYSO_COMMAND: ${{ inputs.command }}
        SAYSO_JOB: ${{ inputs.job }}
        SAYSO_SERVER: ${{ inputs.server }}
        SAYSO_TOKEN: ${{ inputs.token }}
        SAYSO_FLAGS: ${{ inputs.flags }}
        SAYSO_FAIL_ON_HOLD: ${{ inputs.fail-on-hold }}
      run: |
        read -ra flags <<< "${SAYSO_FLAGS//$'\n'/ }"
        command=$SAYSO_COMMAND fail_on_hold=$SAYSO_FAIL_ON_HOLD status=0
        unset SAYSO_COMMAND SAYSO_FLAGS SAYSO_FAIL_ON_HOLD
        # The program's output must not be taken for commands to the runner.
        pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$pause"
        sayso run "$SAYSO_JOB" "${flags[@]}" -- bash -eo pipefail -c "$command" || status=$?
        printf '\n::%s::\n' "$pause"
        echo "status=$status" >> "$GITHUB_OUTPUT"
        if [ "$status" = 76 ] && [ "$fail_on_hold" != true ]; then
          echo "::warning::sayso held an action for the owner. The log says which."
          exit 0
        fi
        exit "$status"
