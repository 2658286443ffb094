# shellcheck shell=bash
# The set-up that the other scripts share. Sourcing it changes nothing on the machine.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

# Debian's names for what building and testing need.
library_packages=(
  libboost-dev libfmt-dev libspdlog-dev # core
  libhwy-dev                            # cpu backend
  nlohmann-json3-dev libzip-dev         # io
  libcli11-dev                          # tools
  catch2                                # tests
)
# shellcheck disable=SC2034 # The scripts use it.
build_packages=(
  g++ cmake ninja-build "${library_packages[@]}"
  libpcre2-dev libutf8proc-dev       # the llama example
  ocl-icd-opencl-dev pocl-opencl-icd # opencl backend, and a device for its tests
  libvulkan-dev libshaderc-dev glslang-dev spirv-tools # vulkan backend
  mesa-vulkan-drivers vulkan-validationlayers          # its tests
)
# For the test that builds a backend on libc++. Only CI installs these: they displace libunwind-dev.
# shellcheck disable=SC2034 # The CI script uses it.
libcxx_packages=(clang libc++-dev libc++abi-dev)
# For the fuzzer and the collectives. scripts/test does not install these, and skips their tests.
# shellcheck disable=SC2034 # The scripts use them.
fuzzer_packages=(clang libclang-rt-dev) mpi_packages=(libopenmpi-dev openmpi-bin)

say() { printf '%s\n' "$*" >&2; }

# Installs whichever of the given Debian packages are missing.
install_packages() {
  [[ -z ${TENON_NO_INSTALL:-} ]] || return 0
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "This system has no apt, so nothing is installed. Tenon needs (Debian's names): $*"
    return 0
  fi

  local package missing=()
  for package; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -x installed >/dev/null || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  if ((EUID == 0)); then
    say "Installing with apt-get: ${missing[*]}"
  elif command -v sudo >/dev/null; then
    say "Installing with sudo apt-get: ${missing[*]}"
    apt=(sudo "${apt[@]}")
  else
    say "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}"
    say "If you have them from elsewhere, set TENON_NO_INSTALL=1."
    return 1
  fi
  "${apt[@]}" update >&2 || say "Some package lists were not updated; trying those at hand."
  "${apt[@]}" install --yes --no-remove --no-install-recommends "${missing[@]}" >&2
}

# The conda environment of the libraries that the benchmark and the Python tests compare Tenon with.
peers=${TENON_PEERS:-$root/build/peers}

# create_environment FOLDER PACKAGE...
create_environment() {
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@" >&2
}

create_peers() {
  [[ ! -x $peers/bin/python ]] || return 0
  if [[ -n ${TENON_PEERS:-} ]]; then
    say "TENON_PEERS is $peers, which has no bin/python"
    return 1
  fi
  if ! command -v micromamba >/dev/null; then
    say "Install micromamba, or name a conda environment in TENON_PEERS"
    return 1
  fi
  say "Installing the peers from conda-forge into $peers"
  # Without the floors, the solver takes a newer Python and an older PyTorch.
  create_environment "$peers" \
    'pytorch-cpu>=2.13' llvm-openmp 'onednn >=3.13 omp_*' 'numpy>=2.5' ml_dtypes safetensors \
    matplotlib-base 'dlpack>=1.1' 'nanobind>=2.12' pytest pip
}

install_peers() {
  create_peers || return
  # conda-forge's gguf package is too old to know MXFP4.
  "$peers/bin/python" -s -c 'from gguf.quants import MXFP4' 2>/dev/null || install_in_peers 'gguf>=0.19'
}

# Adds a package from PyPI to the peers, if it is missing.
install_in_peers() {
  [[ -n ${TENON_NO_INSTALL:-} ]] || "$peers/bin/python" -s -m pip install --quiet "$1" >&2
}

# Sets `openvino` to a folder for PYTHONPATH, which has OpenVINO if pip can install it.
install_openvino() {
  openvino=${TENON_OPENVINO:-$root/build/openvino}
  [[ ! -e $openvino/openvino ]] || return 0
  # Its dependencies are NumPy, which the peers have, and telemetry.
  "$peers/bin/python" -m pip install --quiet --no-deps --target "$openvino" openvino >&2 ||
    say "Going on without OpenVINO"
}

# Sets TENON_LLAMA to a prefix with llama.cpp's headers, and its libraries built for this processor.
install_llama_cpp() {
  install_peers || return
  export TENON_LLAMA=${TENON_LLAMA:-$root/build/llama}
  [[ ! -e $TENON_LLAMA/lib/libggml-cpu.so ]] || return 0
  say "Building llama.cpp for this processor, in $TENON_LLAMA"
  CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF" "$peers/bin/python" -m pip install --quiet \
    --no-deps --no-cache-dir --no-binary llama-cpp-python --target "$TENON_LLAMA" llama-cpp-python >&2
}

# Lets Open MPI start ranks in any container, on any count of cores.
allow_mpi() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1 \
    OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_pml=ob1
}

jobs_to_run() { echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"; }

# build PRESET [TARGET...]: builds in build/PRESET, on all cores. Standard output stays free for
# the program that runs next.
build() {
  local preset=$1
  shift
  cmake -S "$root" --preset "$preset" --log-level=WARNING >/dev/null
  cmake --build "$root/build/$preset" --parallel "$(jobs_to_run)" --target "${@:-all}" >&2
}
