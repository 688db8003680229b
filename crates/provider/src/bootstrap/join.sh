#!/bin/sh
# Joins this server to its cluster. cloud-init runs this once, as root, after it has written the files beside it.
# It is the same for every Machine: all that comes from a user is in those files.
set -eu
here=$(dirname "$0")
trap 'rm -rf "$here"' EXIT

fail() {
  echo "slipway: $*" >&2
  exit 1
}

# cloud-init only warns about a file that it cannot write, and skips the files after it.
[ -e "$here/version" ] || fail "cloud-init has not written every file; see /var/log/cloud-init.log"
KUBERNETES_VERSION=$(cat "$here/version")
export KUBERNETES_VERSION

run_commands() {
  for script in "$here/$1"-*; do
    [ ! -e "$script" ] || "$script" || fail "the command $(basename "$script") failed with status $?"
  done
}

run_commands pre-join

# A distribution may put a name of its own after the three numbers.
installed=$(kubelet --version) || fail "the server has no kubelet"
installed=${installed#Kubernetes v}
if [ -n "$KUBERNETES_VERSION" ] && [ "${installed%%[-+]*}" != "$KUBERNETES_VERSION" ]; then
  fail "the kubelet is $installed, but the Machine's version is $KUBERNETES_VERSION"
fi

join_as_worker() {
  provider_id=$(cloud-init query --format "$(cat "$here/provider-id")") || fail "cannot read cloud-init's instance data"
  case $provider_id in
    "" | *CI_MISSING_JINJA_VAR* | *[!A-Za-z0-9:/._@+=,~-]*) fail "the Provider's cloudInit.providerID gives: $provider_id" ;;
  esac
  (umask 077 && sed "s|@PROVIDER_ID@|$provider_id|" "$here/kubeadm.in" > "$here/kubeadm.json")
  kubeadm join --config "$here/kubeadm.json" || fail "kubeadm join failed"
  joined_as=$provider_id
}

join_as_member() {
  mkdir -m 700 "$here/member"
  python3 "$here/receive.py" "$here" > "$here/member/archive" || fail "the cluster's keys were not handed over"
  tar -xmof "$here/member/archive" -C "$here/member"
  sh "$here/member/member.sh" || fail "kubeadm failed"
  joined_as="a member of the control plane"
}

if [ -e "$here/receive.py" ]; then join_as_member; else join_as_worker; fi
run_commands post-join
echo "slipway: joined as $joined_as"
