#!/usr/bin/env bash
# Put another Python on the stand-in base, for machines that reach no image registry.
#
#   images/stand-in-python.sh PREFIX [ascend]     prints the image's name
#
# PREFIX holds a Python that runs on Debian 12, as pinbook's and pyenv's do. The image serves as
# PINBOOK_SCRIPT_BASE or, with `ascend`, as PINBOOK_ASCEND_BASE. That one has CANN's paths and
# set-up scripts but nothing of CANN: it can test the Dockerfile, and drives no card.
set -euo pipefail
prefix=$1 kind=${2:-python}
version=$("$prefix/bin/python3" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
image=pinbook/stand-in-$kind:$version

if ! docker image inspect "$image" >/dev/null 2>&1; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir "$scratch/local"
  tar -C "$prefix" -c --exclude=site-packages --exclude=test --exclude='*.a' --exclude='libgomp*' \
    "bin/python$version" lib | tar -C "$scratch/local" -x
  # Like the official images', a script's Python must find its library wherever the folder is copied.
  # shellcheck disable=SC2016 # $ORIGIN is the loader's
  [[ $kind == ascend ]] || patchelf --set-rpath '$ORIGIN/../lib' "$scratch/local/bin/python$version"
  ln -s "python$version" "$scratch/local/bin/python3"
  ln -s "python$version" "$scratch/local/bin/python"
  cat >"$scratch/Dockerfile" <<EOF
FROM $("$(dirname "$0")/stand-in-base.sh")
COPY local /usr/local
RUN ldconfig && python -m ensurepip
EOF
  if [[ $kind == ascend ]]; then
    for folder in ascend-toolkit cann-9.1.0/share/info/ascendnpu-ir/bin nnal/atb; do
      mkdir -p "$scratch/local/Ascend/$folder"
      echo "export PYTHONPATH=/usr/local/Ascend/$folder:\$PYTHONPATH" \
        >"$scratch/local/Ascend/$folder/set_env.sh"
    done
    cat >>"$scratch/Dockerfile" <<'EOF'
ENV PYTHONPATH=/usr/local/Ascend/python: LD_LIBRARY_PATH=/usr/local/Ascend/driver/lib64:
ENTRYPOINT ["/bin/bash", "-c", "source /usr/local/Ascend/ascend-toolkit/set_env.sh && exec \"$@\"", "--"]
EOF
  fi
  chmod -R go+rX "$scratch"
  docker build --quiet --network=none --provenance=false --tag "$image" "$scratch" >&2
fi
echo "$image"
