#!/usr/bin/env bash
# Times plain kubeadm and `slipway create cluster` in turn, from new hosts that have their images to a valid cluster.
set -euo pipefail
# shellcheck source=hack/lab.d/control-planes.sh
source "$REPOSITORY/hack/lab.d/control-planes.sh"
results="$LAB/logs/bench.log"

new_hosts() {
  local name
  rm -rf "$LAB/share/admin.conf" "$desk/state"
  for name in m{1..3}; do
    [ ! -e "$LAB/hosts/$name" ] || host down "$name"
    start "$name"
    host in "$name" /share/install.sh 1.34.3 member
  done
  sync
}

# Each member has four static Pods and kube-proxy, and there are two of CoreDNS.
is_valid() { has 17 pods '1/1 +Running' --namespace kube-system && has 3 nodes ' Ready '; }

with_kubeadm() {
  local began=$EPOCHREALTIME
  kubeadm_cluster 1.34.3 m{1..3}
  until is_valid; do
    ((EPOCHSECONDS < ${began%.*} + TIMEOUT)) || fail "kubeadm's cluster is not valid"
    sleep 0.25
  done
  jq --null-input --compact-output "{kubeadm: ($EPOCHREALTIME - $began)}"
}

with_slipway() {
  # The hosts are prepared already, as they are for kubeadm.
  { host_objects m{1..3} | sed "s/, prepareScript: .*/}}/" && cluster_objects 3 1.34.3; } > "$desk/lab.yaml"
  local began=$EPOCHREALTIME valid
  create_cluster > "$LAB/logs/create.log" 2>&1 || fail "$(cat "$LAB/logs/create.log")"
  valid=$(sed -nE 's/^\[ *([0-9.]+)s\] The cluster is valid.*/\1/p' "$LAB/logs/create.log")
  jq --null-input --compact-output "{valid: $valid, moved: ($EPOCHREALTIME - $began)}"
  is_valid || fail "Slipway's cluster is not valid"
}

for _ in $(seq "${SLIPWAY_LAB_ROUNDS:-3}"); do
  new_hosts
  with_kubeadm
  new_hosts
  with_slipway
done | tee "$results"

jq --slurp --raw-output '
  def median(f): map(f // empty) | sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
  def rounded: . * 100 | round / 100;
  (median(.valid) / median(.kubeadm)) as $ratio
  | "plain kubeadm, to a valid cluster:   \(median(.kubeadm) | rounded) s",
    "create cluster, to a valid cluster:  \(median(.valid) | rounded) s, \($ratio | rounded) times that; the target is 1.5",
    "create cluster, to the move'\''s end:   \(median(.moved) | rounded) s",
    if $ratio > 1.5 then "the target is missed\n" | halt_error(1) else empty end' "$results"
