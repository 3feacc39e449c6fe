#!/bin/sh
# Turns each open issue into a pull request, in a worktree of its own. An issue that a question parks is skipped.
# The arguments are the agent's command, which gets the prompt as its last argument.
set -eu

issues=$(gh issue list --json number --jq '.[] | "issue-\(.number)"')
[ -n "$issues" ] || exit 0
git fetch --quiet origin main

# shellcheck disable=SC2086 # One word for each issue.
for task in $(sayso ready $issues); do
  number=${task#issue-} branch=agent/$task tree=.worktrees/$task
  [ -z "$(gh pr list --head "$branch" --json number --jq '.[].number')" ] || continue
  [ -d "$tree" ] || git worktree add --quiet --no-track -b "$branch" "$tree" origin/main

  (cd "$tree" && "$@" "Fix issue $number, run the tests and commit. If only the owner can decide something, run
sayso ask \"QUESTION\" --parks $task, and stop.") || continue

  [ -n "$(sayso ready "$task")" ] || continue
  [ -n "$(git rev-list "origin/main..$branch")" ] || continue
  git push --quiet -u origin "$branch" &&
    gh pr create --head "$branch" --base main --title "Fix #$number" --body "Closes #$number." || true
done
