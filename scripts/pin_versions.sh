#!/usr/bin/env bash
# Write constraints.txt from the versions in the project's environment.
set -euo pipefail
cd "$(dirname "$0")/.."
{
  echo "# The versions that the tests run on. Written by scripts/pin_versions.sh."
  .venv/bin/python -m pip freeze --exclude-editable | grep '=='
} >constraints.txt.new
mv constraints.txt.new constraints.txt
