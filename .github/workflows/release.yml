# Attaches binaries to the release of a tag, so that CI jobs need not compile clgauge.
name: Release

on:
  push:
    tags: ["v*"]
  # By hand, it builds and tests the archives and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, name: linux-x86_64, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, name: linux-aarch64, target: aarch64-unknown-linux-gnu }
          - { os: macos-26, name: macos-aarch64, target: aarch64-apple-darwin }
          # GitHub is retiring its Intel Macs, so this binary is built on Arm and runs under Rosetta.
          - { os: macos-26, name: macos-x86_64, target: x86_64-apple-darwin }
          - { os: windows-2025, name: windows-x86_64, target: x86_64-pc-windows-msvc }
          - { os: windows-11-arm, name: windows-aarch64, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    env:
      NAME: clgauge-${{ matrix.name }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: dtolnay/rust-toolchain@1.100
        with:
          targets: ${{ matrix.target }}
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      # Only on Linux is there a driver to measure with.
      - if: runner.os == 'Linux'
        run: scripts/drivers.sh pocl && echo "ROWS=flops/f32 global/read atomics launch" >> "$GITHUB_ENV"
      - if: matrix.name == 'macos-x86_64'
        run: sudo softwareupdate --install-rosetta --agree-to-license
      - run: scripts/package.sh "$NAME" ${{ matrix.target }}
      - name: Smoke test of the archive
        run: mkdir unpacked && tar -xzf "target/dist/$NAME.tar.gz" -C unpacked && scripts/smoke.sh "$PWD/unpacked/$NAME/clgauge"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: target/dist/*.tar.gz

  publish:
    needs: build
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum ./*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" ./*.tar.gz SHA256SUMS --generate-notes
