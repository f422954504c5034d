#!/usr/bin/env bash
# Builds target/dist/NAME.tar.gz, with the binary, the man pages, the completions and the licences.
set -euo pipefail
cd "$(dirname "$0")/.."
name=${1:?usage: scripts/package.sh NAME}
folder=target/dist/$name

cargo build --release --locked
binary=target/release/clgauge
[[ -f $binary.exe ]] && binary=$binary.exe
mkdir -p "$folder/completions"
cp "$binary" README.md CHANGELOG.md LICENSE-* "$folder"
"$binary" man "$folder/man"
for shell in bash zsh fish powershell; do
    "$binary" completions "$shell" >"$folder/completions/clgauge.$shell"
done
tar -czf "$folder.tar.gz" -C target/dist "$name"
echo "$folder.tar.gz"
