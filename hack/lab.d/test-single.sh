#!/usr/bin/env bash
# Tests a cluster of one host that manages itself, so that every step takes the manager's own API away.
set -euo pipefail
# shellcheck source=hack/lab.d/control-planes.sh
source "$REPOSITORY/hack/lab.d/control-planes.sh"

# When the certificate that a port serves expires, in seconds since 1970. usage: expiry PORT
expiry() {
  local end
  end=$(host in m1 timeout 5 openssl s_client -connect "10.77.0.31:$1" < /dev/null 2> /dev/null | openssl x509 -noout -enddate 2> /dev/null)
  [ -n "$end" ] && date --date "${end#*=}" +%s
}
expires_after() { (($(expiry "$1" || echo 0) > $2)); }
is_past() { ((EPOCHSECONDS > $1)); }

creates() {
  step "slipway create cluster makes a cluster of one"
  { host_objects m1 && cluster_objects 1 1.33.4 && echo '  schedulable: true'; } > "$desk/lab.yaml"
  create_cluster || fail "it has failed"
  has_members 1 1.33.4
  kubectl create configmap kept
  machine=$(members)
}

upgrades() {
  step "With no spare Host, the member is upgraded in place"
  change controlplane/lab '{"version": "1.34.3", "kubeadm": {"clusterConfiguration": {"certificateValidityPeriod": "8m"}}}'
  TIMEOUT=900 eventually is 1.34.3 field controlplane/lab .status.version
  has_members 1 1.34.3
  says v1.34.3 kubectl get --raw /version || fail "the API server is old"
  is 'localhost/kube-proxy:v1.34.3 localhost/coredns:v1.12.1' addon_images || fail "the add-ons have $(addon_images)"
}

renews() {
  step "Certificates that last 8 minutes are renewed in time, and the cluster outlives them"
  local api etcd
  api=$(expiry 6443)
  etcd=$(expiry 2379)
  ((api < EPOCHSECONDS + 480)) || fail "the new validity period was not rolled out"
  eventually expires_after 6443 "$api"
  eventually expires_after 2379 "$etcd"
  ! is_past "$etcd" || fail "they were renewed too late"

  # The scheduler's is the last that kubeadm made. A new Pod needs it, and all the others.
  eventually is_past $((api + 120))
  eventually kubectl create deployment web --image localhost/busybox:lab
  eventually has 1 pods '1/1 +Running'
  has_members 1 1.34.3
  is "$machine" members || fail "the member was replaced"
  kubectl get configmap kept || fail "etcd's data is lost"
}

creates
upgrades
renews
deletes m1
step "The tests of a single member passed"
