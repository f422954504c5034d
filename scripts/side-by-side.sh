#!/usr/bin/env bash
# Runs clgauge and its peers in turns on one driver, and prints their medians as Markdown.
#
#   scripts/side-by-side.sh DRIVER CLPEAK [OPENCL-BENCHMARK]
#
# DRIVER is an .icd file or a driver's library. The others are binaries of clpeak 2.1 and of
# ProjectPhysX's OpenCL-Benchmark. The environment can set:
#
#   REPEATS   how often each side runs (3)
#   RACES     which of these are run (whole core):
#               whole   a default run against all of clpeak's OpenCL tests; this gives the values
#               core    flops, global and local against the same tests of clpeak
#               cold    whole, with empty compiler caches
#               quick   --quick against OpenCL-Benchmark
#   KEEP      a new folder that keeps the runs
#   CLGAUGE   the clgauge binary (target/release/clgauge)
#
# A driver from conda-forge may need its own C++ library in clpeak: put that in LD_PRELOAD.
set -euo pipefail
(($# >= 2)) || { sed -n '2,17s/^# \?//p' "$0" >&2 && exit 2; }
clgauge=${CLGAUGE:-$(dirname "$0")/../target/release/clgauge}
clpeak=$2 opencl_benchmark=${3:-}
library=$1
[[ $1 == *.icd ]] && library=$(<"$1")
export OCL_ICD_VENDORS=$library OCL_ICD_FILENAMES=$library LC_ALL=C

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
keep=${KEEP:-$scratch}
mkdir -p "$keep"

# Each benchmark with clpeak's test and the start of its lines' names.
matches='flops/f16 half_precision_compute .
flops/f32 single_precision_compute .
flops/f64 double_precision_compute .
int/i8 integer_compute_char .
int/i16 integer_compute_short .
int/i32 integer_compute .
int/dot-i8 integer_compute_int8_dp .
global/read global_memory_bandwidth .
image/read image_memory_bandwidth .
local/read local_memory_bandwidth .
transfer/upload/pageable transfer_bandwidth enqueuewritebuffer
transfer/download/pageable transfer_bandwidth enqueuereadbuffer
launch/round-trip kernel_launch_latency roundtrip'
core_tests=(--{half,single,double}-precision-compute --{global,local}-memory-bandwidth)

# Prints "name side value" for the wall time of a command.
timed() {
    local start=$EPOCHREALTIME
    # Status 1 is a run in which a row failed. The others have their values.
    "${@:3}" >/dev/null 2>&1 || [[ $2$? == ours1 ]] || { echo "error: ${*:3} failed" >&2 && exit 1; }
    awk -v start="$start" -v end="$EPOCHREALTIME" "BEGIN { print \"seconds/$1\", \"$2\", end - start }"
}

with_empty_caches() {
    local cache
    cache=$(mktemp -d -p "$scratch")
    POCL_CACHE_DIR=$cache CUDA_CACHE_PATH=$cache XDG_CACHE_HOME=$cache "$@"
}

# Prints "benchmark side value" for a run of ours, and for clpeak's best matching line.
values() {
    local id test lines
    while read -r id test lines; do
        awk -F, -v id="$id" '$1 == id && $2 != "" { print id, "ours", $2 }' "$1/summary.csv"
        sed -n "s|.*\"$test\",\"${lines}[^\"]*\",\"[a-z]*\",\"ok\",\([0-9.]*\),.*|$id peer \1|p" "$2" | sort -k3 -g | tail -n 1
    done <<<"$matches"
}

race() {
    local out=$keep/$1-$2
    case $1 in
    whole)
        timed whole ours "$clgauge" --out "$out"
        timed whole peer "$clpeak" --opencl --csv-file "$out.txt"
        values "$out" "$out.txt"
        ;;
    core)
        timed core ours "$clgauge" flops global local --out "$out"
        timed core peer "$clpeak" --opencl "${core_tests[@]}"
        ;;
    cold)
        timed cold ours with_empty_caches "$clgauge" --out "$out"
        timed cold peer with_empty_caches "$clpeak" --opencl
        ;;
    quick)
        timed quick ours "$clgauge" --quick --out "$out"
        timed quick peer "${opencl_benchmark:?the race quick needs OpenCL-Benchmark}"
        ;;
    *) echo "There is no race '$1'." >&2 && exit 2 ;;
    esac
}

# Compiler caches are warm on both sides before anything counts.
"$clgauge" --rounds 1 --out "$scratch/warm-up" >/dev/null 2>&1 || true
"$clpeak" --opencl --iters 1 --warmup 0 >/dev/null 2>&1 || true

for repeat in $(seq "${REPEATS:-3}"); do
    for name in ${RACES:-whole core}; do race "$name" "$repeat"; done
done >"$keep/values.txt"

echo '| | clgauge | peer | ratio | spread of clgauge | spread of peer |'
echo '|---|--:|--:|--:|--:|--:|'
sort -k1,2 -k3g "$keep/values.txt" | awk '
    function median(key) { return (value[key, int((count[key] + 1) / 2)] + value[key, int(count[key] / 2) + 1]) / 2 }
    # The standard deviation, as a percentage of the mean.
    function spread(key,   mean, squares, i) {
        if (count[key] < 2) return ""
        mean = sum[key] / count[key]
        for (i = 1; i <= count[key]; i++) squares += (value[key, i] - mean) ^ 2
        return sprintf("%.1f%%", 100 * sqrt(squares / (count[key] - 1)) / mean)
    }
    { key = $1 " " $2; value[key, ++count[key]] = $3; sum[key] += $3; if (!seen[$1]++) names[++rows] = $1 }
    END {
        for (row = 1; row <= rows; row++) {
            ours = names[row] " ours"; peer = names[row] " peer"
            if (count[ours] && count[peer])
                printf "| %s | %.5g | %.5g | %.2f | %s | %s |\n", names[row], median(ours), median(peer), median(ours) / median(peer), spread(ours), spread(peer)
        }
    }'
