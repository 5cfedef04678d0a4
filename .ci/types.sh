#!/usr/bin/env bash
# mypy on the source. Each recipe is checked apart, since all have a module named bench.
set -euo pipefail
MYPYPATH=cli:images:shared/src$(printf ':%s' extras/*/src)
export MYPYPATH
MYPYPATH=$MYPYPATH:benchmarks mypy --explicit-package-bases \
  cli/pinbook shared/src extras/*/src images/*.py benchmarks toxfile.py
mypy pinbook
for recipe in recipes/*/; do
  find "$recipe" -name '*.py' ! -name 'test_*' ! -name conftest.py \
    ! -path '*/tests/*' ! -path '*/parity/*' ! -path '*/script/*' -print0 |
    MYPYPATH=$MYPYPATH:${recipe}src:$recipe xargs -0 mypy --explicit-package-bases
done
