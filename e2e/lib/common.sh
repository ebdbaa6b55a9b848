# shellcheck shell=bash
# Locations and small functions that all scripts in e2e/ share.

cache=${REINS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/reins}
tools=$cache/tools
state=${REINS_SANDBOX_STATE:-/var/tmp/reins-test}
[[ $state == /* ]] || state=$PWD/$state
export REINS_SANDBOX_STATE=$state
export PATH=$tools/bin:$PATH:/usr/sbin:/sbin

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

has() {
  local program
  for program; do command -v "$program" >/dev/null || return 1; done
}

# retry SECONDS COMMAND...: repeats the command, silently, until it succeeds.
retry() {
  local limit=$1 began=$SECONDS
  shift
  while ! "$@" &>/dev/null; do
    if ((SECONDS - began >= limit)); then
      echo "gave up after $limit s on: $*" >&2
      return 1
    fi
    sleep 0.2
  done
}

own_cluster_hint="Or name a cluster of your own, such as one from kind or k3d: make demo CONTEXT=kind-kind (the same for make test)."

require_sandbox_host() {
  [[ $(uname -s) == Linux ]] || die "the sandbox cluster needs Linux. Run this in a Linux virtual machine.
$own_cluster_hint"
  ((EUID == 0)) || die "the sandbox cluster needs root, to make namespaces and run containers. Run the same command behind:
  sudo env \"PATH=\$PATH\" \"HOME=\$HOME\"
$own_cluster_hint"
}
