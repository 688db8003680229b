#!/bin/sh
# Makes this server a member of a control plane. It runs once, as root, with the files that were handed over beside it.
set -eu
here=$(dirname "$0")
trap 'rm -rf "$here"' EXIT

pki=${SLIPWAY_ROOT:-}/etc/kubernetes/pki
mkdir -p "$pki/etcd"
(cd "$here/pki" && cp -p ./*.* "$pki/" && cp -p etcd/*.* "$pki/etcd/")

if [ -e "$here/init.yaml" ]; then
  set -- init --config "$here/init.yaml" --skip-token-print
else
  set -- join --config "$here/join.yaml"
fi
# The manager counts on this limit: once it has passed, this server can no longer add itself to etcd.
timeout -s KILL "$(cat "$here/seconds")" kubeadm "$@"
