# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that read this
# Locations and small functions that all scripts in e2e/ share.

e2e=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${REINS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/reins}
[[ $cache == /* ]] || cache=$PWD/$cache
tools=$cache/tools
state=${REINS_SANDBOX_STATE:-/var/tmp/reins-test}
[[ $state == /* ]] || state=$PWD/$state
patience=${REINS_E2E_PATIENCE:-180}
export REINS_CACHE=$cache REINS_SANDBOX_STATE=$state
# Where node finds the OpenID provider.
export NODE_PATH=$cache/oidc/node_modules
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

require_linux() {
  [[ $(uname -s) == Linux ]] || die "the sandbox cluster needs Linux. Run this in a Linux virtual machine.
$own_cluster_hint"
}

# as_root PURPOSE COMMAND...: runs the command as root. Anyone else is told the purpose before sudo asks for a password.
as_root() {
  # With root's own home, no program leaves root's files in the user's.
  local name options=() root_home=~root
  local settings=("HOME=$root_home")
  if ((EUID == 0)); then
    "${@:2}"
    return
  fi
  has sudo || die "root is needed to $1, and there is no sudo here. Install sudo, or run this as root.
$own_cluster_hint"
  echo "Using sudo to $1." >&2
  for name in $(compgen -e); do
    case $name in
      PATH | REINS_* | RUST_* | PROPTEST_* | GOGC | CI | NO_COLOR) settings+=("$name=${!name}") ;;
      # A proxy's URL may hold a password, so it stays off the command line.
      http_proxy | https_proxy | no_proxy) options+=("--preserve-env=$name") ;;
    esac
  done
  sudo "${options[@]}" env "${settings[@]}" "${@:2}"
}

# The sandbox and the servers beside it are on this machine, where no proxy could reach them.
forget_proxies() { unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY; }

# show_progress LABEL LOG: keeps one line of the terminal up to date with the log's last line.
show_progress() {
  local began=$SECONDS last
  while [[ -f $2 ]]; do
    last=$(tail -c 400 "$2" | tr '\r' '\n' | sed -e $'s/\e\\[[0-9;]*[A-Za-z]//g' -e 's/^ *//' -e '/^$/d' | tail -n 1)
    # With wrapping off, a long line cannot scroll a narrow terminal.
    printf '\r\e[K\e[?7l%s (%d s)  %s\e[?7h' "$1" $((SECONDS - began)) "$last"
    sleep 0.5
  done >&2
}

# quietly LABEL COMMAND...: prints one line for the command, and the end of its output only if it fails.
# A subshell, for the traps.
quietly() (
  label=$1 log=$(mktemp) began=$SECONDS ticker=
  # shellcheck disable=SC2317,SC2329 # the trap calls it
  report() {
    if [[ -n $ticker ]]; then
      kill "$ticker" 2>/dev/null || true
      wait "$ticker" 2>/dev/null || true
      printf '\r\e[K%s ... ' "$label"
    fi
    case $1 in
      0) echo "done ($((SECONDS - began)) s)" ;;
      130) echo interrupted ;;
      *) echo failed && tr '\r' '\n' <"$log" | tail -n 40 ;;
    esac
    rm -f "$log"
  }
  trap 'report $? >&2' EXIT
  trap 'exit 130' INT TERM
  if [[ -t 2 && ${TERM:-dumb} != dumb ]]; then
    show_progress "$label" "$log" &
    ticker=$!
  else
    printf '%s ... ' "$label" >&2
  fi
  (
    # Without a trap, bash goes on after a program that handles Ctrl-C itself, as kubectl does.
    trap 'exit 130' INT
    "${@:2}"
  ) </dev/null &>"$log"
)
