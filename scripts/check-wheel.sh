#!/usr/bin/env bash
# Installs the wheel into a clean environment, and runs it there, away from the checkout.
# With an argument, such as git+file:///path/to/icmos, it installs that instead.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$python" -m venv env
[ $# = 1 ] || { env/bin/pip wheel --quiet --no-deps "$project" && set -- ./icmos-*.whl; }
env/bin/pip install --quiet "$1"
unset PYTHONPATH
export QT_QPA_PLATFORM=offscreen XDG_STATE_HOME=$scratch/state
env/bin/python -c 'import importlib.util as u; assert not u.find_spec("torch"), "torch came too"'
env/bin/icmos view --simulate --seconds 1 --screenshot window.png
env/bin/icmos measure lab --simulate --mode 1 --settle 0 --frames 3
env/bin/icmos enhance window.png enhanced.png --model quality
test -s lab/report.html && test -s enhanced.png
echo "The installed package runs."
