#!/bin/sh
# Makes, in the current folder, the project that these snapshots were taken of. Its commits have the same ids each time.
set -e
export GIT_AUTHOR_DATE='2026-01-01T00:00:00Z' GIT_COMMITTER_DATE='2026-01-01T00:00:00Z'
git init -q -b feature/x
mkdir src
echo .env > .gitignore
echo committed | tee src/committed src/edited > src/staged
git add . && git commit -qm first
git switch -qc spike && git commit -q --allow-empty -m spike && git switch -q feature/x
echo second | tee src/committed > second
git add . && git commit -qm second
echo stashed > src/edited && git stash -q
echo staged > src/staged && git add src/staged && echo later > src/staged
echo edited > src/edited
echo KEY=1 > src/.env
ln -s edited src/link
