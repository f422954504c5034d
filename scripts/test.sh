#!/usr/bin/env bash
# Runs the tests on real drivers, after installing what is missing. The tests that need conda-forge's
# drivers run where micromamba is present, the browser test where Chromium can be had, and those with
# a current Mesa and the GPU vendors' compilers on Debian for x86-64.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_rust
install_packages gcc libc6-dev ocl-icd-opencl-dev pocl-opencl-icd mesa-opencl-icd oclgrind clinfo util-linux bsdutils ||
    say "Going on without installing them. Tests that lack one will fail."

# The tests are built while the rest is downloaded.
cargo_here test --no-run --quiet &
building=$!
trap 'kill "$building" 2>/dev/null || true' EXIT

skipped=()
skip() { skipped+=(--skip "::$1") && say "$2, so the tests called $1* are left out."; }

if have micromamba; then
    "$root/scripts/drivers.sh" intel pocl-6 pocl-7 >/dev/null
else
    skip conda_ "micromamba is missing"
fi
# On Ubuntu, Chromium is a snap and no package.
have chromium || { on_debian && install_packages chromium; } || skip browser_ "Chromium is missing"
# Installing Debian's package would start a server, so only promtool is taken out of it.
tools=$root/target/tools
PATH=$PATH:$tools/usr/bin
have promtool || { have apt-get && mkdir -p "$tools" && (cd "$tools" && apt-get download -qq prometheus &&
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool && rm prometheus_*.deb); } ||
    skip promtool_ "promtool is missing"
if on_debian && [[ $(uname -m) == x86_64 ]]; then
    install_packages clang-19
    unpack_packages "$tools/mesa" trixie mesa-opencl-icd mesa-vulkan-drivers patchelf
    # Installing this would add a driver to the system. Only its compiler is needed.
    unpack_packages "$tools/arc" bookworm intel-opencl-icd
else
    skip debian_ "This is not Debian for x86-64"
fi

wait "$building"
trap - EXIT
cargo_here test -- --include-ignored ${skipped[@]+"${skipped[@]}"}
# One iteration of each benchmark shows that `cargo bench` works.
CLGAUGE_DEVICE=pocl cargo_here test --bench suite -- --quiet local/
