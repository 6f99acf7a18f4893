# Shared by scripts/setup and scripts/install.

say() { echo "${0##*/}: $*" >&2; }
fail() { say "$*"; exit 1; }

# install_missing PYTHON [PACKAGE]...: installs those, and what a venv and audio capture lack.
install_missing() {
  local missing=("${@:2}") sudo=()
  "$1" -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
  [[ $(PATH=$PATH:/sbin ldconfig -p) == *libportaudio.so.2* ]] || missing+=(libportaudio2)
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || fail "install your system's equivalents of: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  say "installing ${missing[*]} with apt-get"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}
