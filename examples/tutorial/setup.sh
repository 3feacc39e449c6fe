#!/bin/sh
# usage: setup.sh FOLDER. Makes the practice project of docs/tutorial.md in a new folder, and writes nowhere else.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir "${1:?name a folder that does not exist yet}"
cd "$1"

cp -R "$here/bin" "$here/activate" .
mkdir server shop

cd shop
git init --quiet --initial-branch main
git config user.name "Tutorial"
git config user.email tutorial@example.com
git config commit.gpgSign false
git config core.sshCommand ssh
echo "Welcom to the shop" > greeting.txt
git add greeting.txt
git commit --quiet --message "Open the shop"
git clone --quiet --bare . ../server/acme/shop.git
git remote add origin git@git.example.com:acme/shop.git
echo "Ideas that were never committed" > notes.txt
