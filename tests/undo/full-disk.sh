#!/bin/bash
# Run by the undo suite, in a scratch home and a mount namespace of its own. Moves that home to a small disk, and fills it.
set -eux
sayso=$1
cp -a "$HOME" "$TMPDIR/home"
mount -t tmpfs -o size=32m small "$HOME"
cp -a "$TMPDIR/home/." "$HOME"
cd "$HOME/project"

hook() {
  printf '{"session_id":"s","cwd":"%s","permission_mode":"bypassPermissions","hook_event_name":"PreToolUse",
    "tool_name":"Bash","tool_input":{"command":"%s"}}' "$PWD" "$1" | "$sayso" hook claude 2>&1
}
fill() { cat /dev/zero > "$1" || true; }
head -c 4M /dev/urandom > work.bin
state() { cksum work.bin .git/config; ls -A .git; }
before=$(state)
"$sayso" inbox

# A delete that cannot be saved is held, and a yes lets it free the space.
fill huge.log
hook ls
if said=$(hook 'rm huge.log'); then exit 1; fi
grep 'disk is nearly full' <<< "$said"
# Whatever filled the disk has not stopped.
cat /dev/zero >> huge.log || true
"$sayso" approve q-1 --yes
hook 'rm huge.log'
rm huge.log
test "$(df --output=avail . | tail -1)" -gt 10000

# A run cannot destroy what it had no room to save.
"$sayso" inbox
fill ~/fill
if "$sayso" run -- rm work.bin; then exit 1; fi
rm ~/fill
test "$(state)" = "$before"

# A run that fills the disk is still undone.
"$sayso" inbox
"$sayso" run -- sh -c 'rm work.bin; git config user.name z; cat /dev/zero > junk' || true
if said=$("$sayso" undo n-3 --force --yes); then exit 1; fi
grep 'junk: .*disk is nearly full' <<< "$said"
rm junk
"$sayso" undo n-3 --force --yes
test "$(state)" = "$before"
