# shellcheck shell=bash
# Finds out which packages are missing, and installs them. ./dev sources this.

fail() {
  echo "dev: $*" >&2
  exit 2
}

has_header() {
  "${CXX:-c++}" -x c++ -E - <<<"#if !__has_include(<$1>)"$'\n#error\n#endif'
}

# It looks for what a package provides, so that a copy from anywhere else counts too.
has_package() {
  case $1 in
    g++) command -v "${CXX:-c++}" ;;
    ninja-build) command -v ninja ;;
    llvm-19) command -v llvm-symbolizer-19 ;;
    libclang-rt-19-dev) compgen -G "$(clang-19 -print-resource-dir)/lib/*/libclang_rt.tsan*" ;;
    libboost-context-dev) has_library boost_context && has_header boost/context/detail/fcontext.hpp ;;
    libboost-fiber-dev) has_library boost_fiber ;;
    libconcurrentqueue-dev)
      has_header concurrentqueue/concurrentqueue.h || has_header concurrentqueue/moodycamel/concurrentqueue.h ||
        has_header moodycamel/concurrentqueue.h || has_header concurrentqueue.h
      ;;
    libgtest-dev) has_library gtest ;;
    libgmock-dev) has_library gmock ;;
    libbenchmark-dev) has_library benchmark ;;
    libssl-dev) has_library ssl ;;
    python3-websockets) /usr/bin/python3 -c 'import websockets' ;;
    relacy-dev) has_header relacy/relacy.hpp ;;
    librust-tokio-dev) compgen -G '/usr/share/cargo/registry/tokio-1*' ;;
    *) command -v "$1" ;;
  esac >/dev/null 2>&1
}

has_library() {
  [[ $("${CXX:-c++}" -print-file-name="lib$1.so") == /* || $("${CXX:-c++}" -print-file-name="lib$1.a") == /* ]]
}

is_debian_or_ubuntu() {
  command -v apt-get >/dev/null && grep -Eq '^ID(_LIKE)?=.*(debian|ubuntu)' "${OS_RELEASE:-/etc/os-release}"
}

# None of the packages that ./dev asks for has a service.
need() {
  local package answer missing=() as_root=()
  for package in "$@"; do
    has_package "$package" || missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  is_debian_or_ubuntu || fail "install your system's equivalent of these Debian packages: ${missing[*]}"

  if [[ $(id -u) -ne 0 ]]; then
    as_root=(sudo)
    if [[ -z ${CI:-} ]]; then
      printf 'Install %s with sudo apt-get? [y/N] ' "${missing[*]}" >&2
      read -r answer || true
      [[ ${answer,,} =~ ^y(es)?[[:space:]]*$ ]] || fail "nothing was installed; this command needs: ${missing[*]}"
    fi
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable source fails an update, though the packages may well come from another.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
}
