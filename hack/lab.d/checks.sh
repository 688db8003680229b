# shellcheck shell=bash
# What the tests share.
# shellcheck source=hack/lab.d/hosts.sh
source "$REPOSITORY/hack/lab.d/hosts.sh"
image() { sed -n 's/^ *image: *//p' "$LAB/share/source/config/manager/deployment.yaml" | tr -d '"'; }
slipway() { host in desk /share/slipway "$@"; }
system() { kubectl --namespace slipway-system "$@"; }
step() { printf '\n== %s (at %ss)\n' "$*" "$SECONDS"; }
fail() { echo "FAILED: $*" >&2 && kubectl get nodes,pods,cluster-api --all-namespaces --output wide >&2; exit 1; }
field() { kubectl get "$1" --output "jsonpath={$2}" "${@:3}"; }
leader() { field lease/slipway-controller-manager .spec.holderIdentity --namespace slipway-system | cut -d_ -f1; }
host_of() { field "machine/$1" .status.providerStatus.host; }

# usage: says PATTERN COMMAND...
says() { [[ $("${@:2}" 2>&1) =~ $1 ]]; }
eventually() {
  local deadline=$((SECONDS + ${TIMEOUT:-240}))
  until "$@"; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*"
    sleep 1
  done
}

count() { kubectl get "$1" --no-headers "${@:3}" 2> /dev/null | grep -cE "$2" || true; }
has() { [ "$(count "${@:2}")" = "$1" ]; }
is_settled() { has "$1" machines . && has "$1" machines 'Running +True' && has "$(($1 + 1))" nodes . && has "$(($1 + 1))" nodes ' Ready '; }
