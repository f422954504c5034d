#!/usr/bin/env bash
# Builds clgauge and runs it with these arguments. It installs what is missing, and PoCL only on a
# machine that has no OpenCL device.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_rust
have cc || install_packages gcc libc6-dev || exit 2
cargo_here build --release

clgauge() { cargo_here run --release --quiet -- "$@"; }

if [[ $(clgauge devices 2>&1 || true) == *"loader is not installed"* ]]; then
    install_packages ocl-icd-libopencl1 || exit 2
fi
if ! clgauge devices >/dev/null 2>&1; then
    say "This machine has no OpenCL device, so its processor will be measured through PoCL."
    install_packages pocl-opencl-icd || exit 2
fi
clgauge "$@"
