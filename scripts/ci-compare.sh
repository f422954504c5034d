#!/usr/bin/env bash
# The steps of a CI pipeline that gates on driver regressions.
#
#   ci-compare.sh measure BASE.icd NEW.icd FOLDER [RUN-ARGS...]   on each runner
#   ci-compare.sh gate FOLDER [COMPARE-ARGS...]                   once, over all runners' folders
#
# CLGAUGE names the binary if it is not on the PATH.
set -euo pipefail
clgauge=${CLGAUGE:-clgauge}

case ${1:-} in
measure)
    status=0
    "$clgauge" run --icd "$2" --icd "$3" --out "$4" "${@:5}" || status=$?
    # A failed benchmark or a driver without a device is for the gate to judge.
    ((status <= 1)) || exit "$status"
    ;;
gate)
    "$clgauge" compare "${@:2}" --fail-on-regression --format markdown | tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}"
    ;;
*)
    sed -n '2,7s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
