# shellcheck shell=bash
# Source this from the repository's root, on a Debian machine that reaches no image registry.
# It starts a Docker engine, makes the stand-in base and exports the settings that builds need.
# It returns 1 where no engine starts.
#
# PINBOOK_ENGINE_STARTER names a program that starts an engine and prints the exports to reach it.

pinbook_engine() {
  local starter=${PINBOOK_ENGINE_STARTER:-../shared/tools/docker-engine} exports base mirror
  if ! command docker info >/dev/null 2>&1; then
    [[ -x $starter ]] && exports=$("$starter") || return 1
    eval "$exports"
  fi

  if ! command -v mmdebstrap >/dev/null; then
    { apt-get update -qq && apt-get install -qqy mmdebstrap; } >&2 || return 1
  fi
  # shellcheck disable=SC2016 # the format is apt's
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  base=$(images/stand-in-base.sh ${mirror:+"$mirror"}) || return 1
  export PINBOOK_BASE=$base

  command docker network inspect bridge >/dev/null 2>&1 || export PINBOOK_NETWORK=host

  # bake takes consent to these settings only as flags, so in this shell a plain bake gets them.
  # shellcheck disable=SC2317,SC2329 # called by whoever sourced this file
  docker() {
    if [[ ${1:-} == buildx && ${2:-} == bake ]]; then
      set -- buildx bake ${PINBOOK_NETWORK:+--allow=network.host} \
        ${SSL_CERT_FILE:+"--allow=fs.read=$SSL_CERT_FILE"} \
        ${PIP_FIND_LINKS:+"--allow=fs.read=$PIP_FIND_LINKS"} "${@:3}"
    fi
    command docker "$@"
  }
}

pinbook_engine
