# shellcheck shell=bash
# Tenon's dependencies for another system, from Debian's packages. Source scripts/setup.sh first.
# Each step is done once, and remembered in the sysroot that it fills.

: "${root:?}"
sources=$root/build/sources
header_packages=(libcli11-dev libshaderc-dev libvulkan-dev nlohmann-json3-dev)
# shellcheck disable=SC2034 # The scripts use it.
cross_packages=(cmake ninja-build dpkg-dev libboost-dev "${header_packages[@]}")

# Runs apt-get on the source packages of this Debian release, with all its state under build/.
source_apt() {
  apt-get -qq -o Dir::Etc::SourceList="$sources/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o Dir::State::Lists="$sources/apt/lists" -o Dir::Cache="$sources/apt" \
    -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$@"
}

# fetch_source PACKAGE: unpacks Debian's source package in $sources/PACKAGE.
fetch_source() {
  [[ ! -d $sources/$1 ]] || return 0
  if [[ ! -e $sources/apt/updated ]]; then
    mkdir -p "$sources"/apt/{lists,archives}/partial
    # shellcheck disable=SC2016 # These are apt's variables.
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
      'Origin: Debian' 'Identifier: Packages' | sort --unique >"$sources/apt/sources.list"
    source_apt update
    touch "$sources/apt/updated"
  fi
  rm -rf "$sources/partial"
  mkdir "$sources/partial"
  (cd "$sources/partial" && source_apt source --only-source "$1" >/dev/null)
  mv "$sources"/partial/*/ "$sources/$1"
}

# add_files SYSTEM PACKAGE...: copies the headers of installed packages into the sysroot.
add_files() {
  local sysroot=$root/build/$1-sysroot package
  mkdir -p "$sysroot/done"
  for package in "${@:2}"; do
    [[ ! -e $sysroot/done/$package ]] || continue
    dpkg-query --listfiles "$package" | grep -E '^/usr/(include/|.*/cmake/)' | cut -c2- |
      tar --create --directory / --no-recursion --files-from - | tar --extract --directory "$sysroot"
    touch "$sysroot/done/$package"
  done
}

# add_library SYSTEM SOURCE_PACKAGE [CMAKE_OPTION...]: builds a static library into the sysroot.
add_library() {
  local sysroot=$root/build/$1-sysroot
  local work=$sysroot/work
  [[ ! -e $sysroot/done/$2 ]] || return 0
  say "Building $2 for $1"
  fetch_source "$2"
  rm -rf "$work"
  mkdir -p "$work" "$sysroot/done"
  if ! {
    cmake -S "$sources/$2" -B "$work" -G Ninja --toolchain "$root/cmake/$1_toolchain.cmake" \
      -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$sysroot/usr" -DCMAKE_INSTALL_LIBDIR=lib \
      -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "${@:3}" &&
      cmake --build "$work" --parallel "$(jobs_to_run)" && cmake --install "$work"
  } >"$work/log" 2>&1; then
    cat "$work/log" >&2
    return 1
  fi
  rm -r "$work"
  touch "$sysroot/done/$2"
}

# add_dependencies SYSTEM: what the core, io, the command and the cpu and vulkan backends need, but for zlib.
add_dependencies() {
  local boost
  boost=$(dpkg-query --show --showformat='${Depends}' libboost-dev)
  add_files "$1" "$boost" "${header_packages[@]}"
  add_library "$1" fmtlib -DFMT_DOC=OFF -DFMT_TEST=OFF
  add_library "$1" spdlog -DSPDLOG_FMT_EXTERNAL=ON -DSPDLOG_BUILD_EXAMPLE=OFF -DCMAKE_UNITY_BUILD=ON
  add_library "$1" highway -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
  # Tenon uses only headers of contrib, whose library is slow to build.
  cp --recursive --update "$sources/highway/hwy/contrib" "$root/build/$1-sysroot/usr/include/hwy"
  add_library "$1" libzip -DBUILD_{DOC,EXAMPLES,REGRESS,TOOLS}=OFF \
    -DENABLE_{BZIP2,COMMONCRYPTO,GNUTLS,LZMA,MBEDTLS,OPENSSL,WINDOWS_CRYPTO}=OFF
}
