# Shared by ./run and ./check: Qt's system libraries, and a virtual environment in .venv.
project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$project/.venv
python=${PYTHON:-python3}

debian_packages=(
  fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libx11-6 libx11-xcb1
  libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0
  libxcb-render0 libxcb-shape0 libxcb-shm0 libxcb-sync1 libxcb-util1 libxcb-xfixes0 libxcb-xkb1
  libxkbcommon-x11-0 libxkbcommon0
)

install_system_packages() {
  command -v apt-get >/dev/null || return 0
  command -v "$python" >/dev/null && "$python" -c 'import ensurepip' 2>/dev/null ||
    debian_packages+=(python3-venv)
  # `satisfy` also accepts a renamed package, such as libglib2.0-0t64.
  local plan
  plan=$(apt-get --simulate satisfy "${debian_packages[@]}" 2>/dev/null) &&
    ! grep -q '^Inst ' <<<"$plan" && return 0
  echo "Installing the system libraries that the window needs." >&2
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get satisfy -y -qq --no-install-recommends "${debian_packages[@]}" >&2
}

# set_up REQUIREMENT: does nothing if it has been done since pyproject.toml last changed.
set_up() {
  local done_mark="$venv/installed$1"
  [ "$done_mark" -nt "$project/pyproject.toml" ] && return 0
  install_system_packages
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "icmos needs Python 3.11 or newer. Set PYTHON to the command that runs one." >&2
    exit 1
  fi
  [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
  echo "Installing icmos into $venv." >&2
  (cd "$project" && "$venv/bin/pip" install --quiet --editable "$1" >&2)
  touch "$done_mark"
}
