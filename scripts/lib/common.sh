# shellcheck shell=bash disable=SC2034
# What the scripts share. They run in the top folder of the source tree.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
toolchain=$PWD/.toolchain

# Other versions of clang-format format differently. Before 22, clang-tidy spends most of its time on library headers.
lint_packages=(clang-format-14 clang-tidy-22 shellcheck git)
sanitizer_packages=(clang-14 libclang-rt-14-dev libomp-14-dev llvm-14)

say() { printf '== %s\n' "$*" >&2; }

fail() {
  printf '%s: %s\n' "$(basename "$0")" "$*" >&2
  exit 1
}

# usage_is ARGUMENTS WORD ends a script with its second line and its usage. Any WORD but a call for help is a failure.
usage_is() {
  sed -n '2s/^# //p' "scripts/$(basename "$0")"
  echo "Usage: scripts/$(basename "$0") $1"
  [[ $2 == -h || $2 == --help ]] || exit 2
  exit 0
}

have() { command -v "$1" >/dev/null; }

# Reads what ldd printed, and prints the path of each library once.
library_paths() { sed -n 's|^\t\(.* => \)\?\(/.*\) (0x[0-9a-f]*)$|\2|p' | sort -u; }

missing_packages() {
  local package
  for package; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] || echo "$package"
  done
}

# Installs those that are missing. Returns 1 where apt or root cannot be had.
apt_install() {
  local missing as_root=()
  have apt-get || return 1
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    have sudo && sudo -v || return 1
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || say "Some package lists could not be fetched; trying with the others"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" \
    >/dev/null || fail "apt could not install them; see its message above"
}

# conda_install NAME PACKAGE... makes .toolchain/NAME from conda-forge, unless it holds these packages already.
conda_install() {
  local prefix=$toolchain/$1 tool
  shift
  [[ $(cat "$prefix/packages.txt" 2>/dev/null) != "$*" ]] || return 0
  for tool in micromamba "${MAMBA_EXE:-mamba}" "${CONDA_EXE:-conda}" ""; do have "$tool" && break; done
  [[ -n $tool ]] || fail "this needs packages from conda-forge; install micromamba or Miniforge (neither needs root)" \
    "and run it again"
  say "Installing from conda-forge: $*"
  rm -rf "$prefix"
  "$tool" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
  echo "$*" >"$prefix/packages.txt"
}

uses_conda() { grep -qs '^conda' "$toolchain/choice"; }

# Puts the tools that scripts/setup.sh chose on PATH.
use_toolchain() {
  if uses_conda; then PATH=$toolchain/conda/bin:$PATH; fi
}

# build FOLDER [OPTION...], with no more compilers at once than memory holds.
build() {
  local by_memory cores
  by_memory=$(awk '/^MemAvailable/ { print int($2 / 1500000) + 1 }' /proc/meminfo)
  cores=$(nproc)
  cmake --build "$@" --parallel "$((by_memory < cores ? by_memory : cores))"
}

# Puts a virtual environment with these packages on PATH. It sees the packages of $PYTHON too, PyTorch among them.
use_python() {
  local python=${PYTHON:-python3} venv=$toolchain/python
  if [[ -z ${PYTHON:-} ]] && uses_conda; then
    python=
  elif ! "$python" -c 'import ensurepip' 2>/dev/null; then
    apt_install python3-venv && python=/usr/bin/python3 || python=
  fi
  if [[ -z $python ]]; then
    # NumPy would load the system's C++ library first, which is too old for what conda-forge's compiler builds.
    conda_install python-base python libstdcxx
    python=$toolchain/python-base/bin/python
  fi
  if [[ $(cat "$venv/base.txt" 2>/dev/null) != "$(command -v "$python")" ]]; then
    "$python" -m venv --clear --system-site-packages "$venv"
    command -v "$python" >"$venv/base.txt"
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
  PATH=$venv/bin:$PATH
}
