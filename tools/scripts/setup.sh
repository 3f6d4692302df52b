# shellcheck shell=bash
# Installing and building, shared by the scripts in tools/ and .ci/. Source it; do not run it.
# All of it writes to stderr, so that stdout is left to the command that the user asked for.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/warmgate
venv=$cache/venv
launcher=() # A command that runs the end-to-end tests, if they need one.

# Each entry is "DEBIAN_PACKAGE KIND NAME": the package, and how to tell on any system that what
# it provides is there. The libraries are those of cmake/libraries.cmake.
build_needs=(
  "g++ program c++"
  "cmake program cmake"
  "make program make"
  "pkgconf program pkg-config"
  "libboost-dev header boost/beast/version.hpp"
  "libc-ares-dev header ares.h"
  "libcjose-dev header cjose/cjose.h"
  "libcli11-dev header CLI/CLI.hpp"
  "libevent-dev header event2/event.h"
  "libexpected-dev header tl/expected.hpp"
  "libfmt-dev header fmt/core.h"
  "libhiredis-dev header hiredis/hiredis.h"
  "libjansson-dev header jansson.h"
  "libjs-dygraphs path ${DYGRAPHS_DIR:-/usr/share/javascript/dygraphs}/dygraph.min.js"
  "libmsgpack-cxx-dev header msgpack/unpack.hpp"
  "libnghttp2-dev header nghttp2/nghttp2.h"
  "libprotozero-dev header protozero/pbf_builder.hpp"
  "libsimdjson-dev header simdjson.h"
  "libspdlog-dev header spdlog/spdlog.h"
  "libsqlite3-dev header sqlite3.h"
  "libssl-dev header openssl/evp.h"
  "libxxhash-dev header xxhash.h"
  "libyaml-cpp-dev header yaml-cpp/yaml.h"
  "libzmq3-dev header zmq.h"
  "libzstd-dev header zstd.h"
  "rapidjson-dev header rapidjson/reader.h"
  "zlib1g-dev header zlib.h"
)
# shellcheck disable=SC2034 # Used by the scripts that source this one.
test_needs=(
  "${build_needs[@]}"
  "git program git"
  "ninja-build program ninja"
  "libgmock-dev header gmock/gmock.h"
  "libgtest-dev header gtest/gtest.h"
  "librapidcheck-dev header rapidcheck.h"
  "openssl program openssl"
  "python3-venv module ensurepip"
  "util-linux program prlimit"
)
package_needs=(
  "curl program curl"
  "dpkg-dev program dpkg-shlibdeps"
  "file program file"
)
# Real peers for the tests, which skip what they cannot find. The tests run these programs
# themselves, and use none of the services that Debian's packages of them start.
# shellcheck disable=SC2034
peer_needs=(
  "${package_needs[@]}"
  "chromium program chromium"
  "clang-tidy-16 program clang-tidy-16"
  "dnsmasq-base program dnsmasq"
  "fish program fish"
  "fonts-dejavu-core path /usr/share/fonts/truetype/dejavu"
  "jq program jq"
  "mandoc program mandoc"
  "nghttp2-client program h2load"
  "nghttp2-proxy program nghttpx"
  "nginx-light program nginx"
  "prometheus program promtool"
  "redis-server program redis-server"
  "sqlite3 program sqlite3"
  "systemd program systemd-analyze"
  "zsh program zsh"
  "zstd program zstd"
)

say() {
  printf '==> %s\n' "$*" >&2
}

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif is_present program sudo; then
    sudo "$@"
  else
    die "sudo is missing. Run this as root, then try again: $*"
  fi
}

is_present() {
  local kind=$1 name=$2
  case $kind in
    program) PATH=$PATH:/usr/sbin command -v "$name" ;;
    path) test -e "$name" ;;
    module) python3 -c "import $name" ;;
    header) printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$name" | c++ -E -x c++ - ;;
  esac >/dev/null 2>&1
}

# install_missing NEED... installs what is missing on Debian, and lists it anywhere else.
install_missing() {
  local need package kind name packages=() descriptions=()
  for need in "$@"; do
    read -r package kind name <<<"$need"
    if ! is_present "$kind" "$name"; then
      packages+=("$package")
      descriptions+=("the $kind $name (on Debian: $package)")
    fi
  done
  if ((${#packages[@]} == 0)); then
    return
  fi
  if [[ ! -f /etc/debian_version ]]; then
    die "install these, then try again:$(printf '\n  %s' "${descriptions[@]}")"
  fi
  say "Installing ${packages[*]}"
  as_root apt-get update -qq </dev/null >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${packages[@]}" </dev/null >&2
}

install_python_packages() {
  local wanted=$root/tools/scripts/requirements.txt installed=$venv/requirements.txt
  if [[ -x $venv/bin/python ]] && cmp -s "$wanted" "$installed"; then
    return
  fi
  say "Installing the Python packages of tools/scripts/requirements.txt in $venv"
  if [[ ! -x $venv/bin/pip ]]; then
    python3 -m venv "$venv" >&2
  fi
  "$venv/bin/pip" install --quiet --requirement "$wanted" >&2
  cp "$wanted" "$installed"
}

# install_pinned_packages NAME PREFIX COMMAND... installs exactly tools/scripts/NAME-requirements.txt
# with the Python in PREFIX, which COMMAND makes.
install_pinned_packages() {
  local wanted=$root/tools/scripts/$1-requirements.txt prefix=$2
  if [[ -x $prefix/bin/python ]] && cmp -s "$wanted" "$prefix/requirements.txt"; then
    return
  fi
  install_missing "python3-venv module ensurepip"
  say "Installing the Python packages of tools/scripts/$1-requirements.txt in $prefix"
  [[ -x $prefix/bin/pip ]] || "${@:3}" >&2
  "$prefix/bin/pip" install --quiet --no-deps --no-compile --requirement "$wanted" >&2
  cp "$wanted" "$prefix/requirements.txt"
}

# install_conda_package NAME VERSION PREFIX [BUILD]
install_conda_package() {
  local name=$1 version=$2 prefix=$3
  if compgen -G "$prefix/conda-meta/$name-$version-*.json" >/dev/null; then
    return
  fi
  if ! is_present program micromamba; then
    die "micromamba is missing, and $name comes through it. Install it as" \
      "\"Micromamba Installation\" in the Mamba manual describes."
  fi
  say "Installing $name $version in $prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
    "$name=$version${4:+=$4}" >&2
}

# configure PRESET [CMAKE_ARGUMENT...]
configure() {
  cmake -S "$root" --preset "$1" --log-level=WARNING "${@:2}" >&2
}

# build PRESET [TARGET...]
build() {
  local preset=$1 jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
  shift
  say "Building the $preset preset"
  configure "$preset"
  (cd "$root" && cmake --build --preset "$preset" --parallel "$jobs" --target "${@:-all}" >&2)
}

# Builds build-package/warmgate twice: to learn what the gateway spends its time on, and for that.
build_with_profile() {
  configure package -DWARMGATE_PROFILE=generate
  build package warmgate
  find "$root/build-package" -name '*.gcda' -delete
  say "Training"
  "$root/tools/scripts/train" "$root/build-package/warmgate" >&2
  [[ -n $(find "$root/build-package" -name '*.gcda') ]] || die "the training left no profile"
  configure package -DWARMGATE_PROFILE=use
  build package warmgate
}

# unit_tests PRESET [CTEST_ARGUMENT...]
unit_tests() {
  ctest --test-dir "$root/build-$1" -j2 --output-on-failure --no-tests=error "${@:2}"
}

# end_to_end_tests PRESET [PYTEST_ARGUMENT...]
end_to_end_tests() {
  local folder=build-$1
  # Tests spend much of their time waiting, so three at once suit two cores.
  (cd "$root" && WARMGATE_BIN=$root/${folder%-release}/warmgate \
    "${launcher[@]}" "$venv/bin/python" -m pytest -n 3 --dist worksteal "${@:2}")
}
