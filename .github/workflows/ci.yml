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
  check:
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, scripts/check-packages]
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ${{ matrix.script }}

  windows:
    runs-on: windows-latest
    timeout-minutes: 90
    env:
      CXX: g++
      VCPKG_DEFAULT_HOST_TRIPLET: x64-mingw-static
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: >-
          cmake --preset release -DTENON_BUILD_BENCH=OFF
          --toolchain "$VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake"
          -DVCPKG_TARGET_TRIPLET=x64-mingw-static -DVCPKG_MANIFEST_FEATURES="llama;tests;vulkan"
      - run: cmake --build --preset release
      - run: ctest --preset release --parallel 4

  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: >-
          brew install ninja boost catch2 cli11 fmt highway libzip nlohmann-json pcre2 shaderc spdlog
          utf8proc vulkan-headers
      - run: >-
          cmake --preset release -DTENON_BUILD_BENCH=OFF
          -DCMAKE_DISABLE_FIND_PACKAGE_OpenCL=ON
      - run: cmake --build --preset release
      - run: ctest --preset release --parallel 3
