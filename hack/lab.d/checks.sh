# shellcheck shell=bash
# What the tests share.
image() { sed -n 's/^ *image: *//p' "$LAB/share/source/config/manager/deployment.yaml" | tr -d '"'; }
host() { "$(dirname "$0")/host.sh" "$@"; }
kubectl() { host in cp kubectl "$@"; }
slipway() { host in cp /share/slipway "$@"; }
system() { kubectl --namespace slipway-system "$@"; }
step() { printf '\n== %s (at %ss)\n' "$*" "$SECONDS"; }
fail() { echo "FAILED: $*" >&2 && kubectl get nodes,pods,cluster-api --all-namespaces --output wide >&2; exit 1; }

# usage: says PATTERN COMMAND...
says() { [[ $("${@:2}" 2>&1) =~ $1 ]]; }
eventually() {
  local deadline=$((SECONDS + 240))
  until "$@"; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*"
    sleep 1
  done
}

count() { kubectl get "$1" --no-headers "${@:3}" 2> /dev/null | grep -cE "$2" || true; }
has() { [ "$(count "${@:2}")" = "$1" ]; }
is_settled() { has "$1" machines . && has "$1" machines 'Running +True' && has "$(($1 + 1))" nodes . && has "$(($1 + 1))" nodes ' Ready '; }
