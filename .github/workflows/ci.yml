name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  windows:
    runs-on: windows-2022
    timeout-minutes: 60
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - run: git config --global core.autocrlf false
        shell: pwsh
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: ucrt64
          pacboy: >-
            gcc:p cmake:p ninja:p pkgconf:p qt6-base:p qt6-svg:p cli11:p curl:p fmt:p highway:p libdeflate:p
            libzip:p lz4:p nlohmann-json:p protozero:p re2:p xz:p yaml-cpp:p zstd:p
      - run: cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=ON
      - run: cmake --build build --target ckptview ckptview-cli
      - run: packaging/release/try-cli build bin/ckptview-cli

  macos:
    runs-on: macos-26
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: brew install ninja pkgconf qt cli11 fmt highway libdeflate libzip lz4 nlohmann-json protozero re2 xz yaml-cpp zstd
      - run: cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=ON
      - run: cmake --build build --target ckptview ckptview-cli
      - run: build/bin/ckptview-cli runs resources/sample
