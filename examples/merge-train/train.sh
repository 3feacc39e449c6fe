#!/bin/sh
# Merges green pull requests into main, one at a time, and says so on each. Red ones get their failed checks run again.
set -eu

gh pr list --base main --label automerge --json number,headRefName,mergeStateStatus \
  --jq '.[] | "\(.number) \(.headRefName) \(.mergeStateStatus)"' |
  while read -r number branch state; do
    if [ "$state" = CLEAN ]; then
      gh pr merge "$number" --squash && gh pr comment "$number" --body "Merged by the night train." || true
    else
      gh api -X GET "repos/{owner}/{repo}/actions/runs" -f "branch=$branch" -f status=failure -f per_page=1 \
        --jq '.workflow_runs[].id' |
        xargs -I RUN gh api --silent -X POST "repos/{owner}/{repo}/actions/runs/RUN/rerun-failed-jobs"
    fi
  done
