# Compares real CPU drivers. Each job measures its base and its new driver in turns on one runner,
# and the last job posts one comparison to the summary. These drivers really differ, so its gate fails.
name: Drivers

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: dtolnay/rust-toolchain@1.100
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v7
        with:
          name: clgauge
          path: target/release/clgauge

  measure:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        new: [pocl-7, intel]
        runner: [1, 2, 3]
    env:
      BASE: pocl
      NEW: ${{ matrix.new }}
      CLGAUGE: bin/clgauge
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - uses: actions/download-artifact@v8
        with:
          name: clgauge
          path: bin
      - run: chmod +x bin/clgauge
      - run: scripts/ci-compare.sh measure "$(scripts/drivers.sh "$BASE")" "$(scripts/drivers.sh "$NEW")" run
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: run-${{ matrix.new }}-${{ matrix.runner }}
          path: run

  compare:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    env:
      CLGAUGE: artifacts/clgauge/clgauge
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: artifacts
      - run: chmod +x "$CLGAUGE"
      - run: scripts/ci-compare.sh gate artifacts --html comparison.html
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: comparison
          path: comparison.html
