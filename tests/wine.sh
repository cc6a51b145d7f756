#!/usr/bin/env bash
# Runs pytest on real Windows Python, under Wine. Its arguments are pytest's.
# It needs Wine, the MinGW linker, and micromamba, which fetches Python from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."

# Not in the project, since Wine's folder holds a link to the whole disk.
home=${XDG_CACHE_HOME:-$HOME/.cache}/flask-a2a-wine
export WINEPREFIX=$home/prefix WINEDEBUG=-all WINEPATH="Z:$home/python/Library/bin"
mkdir -p "$home"

if [ ! -e "$home/python/python.exe" ]; then
  micromamba create --quiet --yes --prefix "$home/python" --platform win-64 -c conda-forge python=3.11
fi

# pydantic gets its random numbers from ProcessPrng, which Wine 8 has only under an older name.
library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
[ -d "$WINEPREFIX" ] || wineboot --init
if [ ! -e "$library" ]; then
  echo 'EXPORTS ProcessPrng = advapi32.SystemFunction036' >"$home/forward.def"
  x86_64-w64-mingw32-ld --shared --entry 0 --output "$library" "$home/forward.def"
fi

.venv/bin/uv pip install --quiet --python-platform windows --python-version 3.11 \
  --target "$home/python/Lib/site-packages" --reinstall-package flask-a2a -r requirements-dev.txt .

# Under Wine, Python cannot start on a terminal or a file, so all three streams are pipes.
true | PYTHONDONTWRITEBYTECODE='' wine "$home/python/python.exe" -m pytest "$@" 2>&1 | cat
