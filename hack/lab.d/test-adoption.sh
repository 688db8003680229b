#!/usr/bin/env bash
# Tests that Slipway takes over a control plane that plain kubeadm made, from inside it.
set -euo pipefail
# shellcheck source=hack/lab.d/control-planes.sh
source "$REPOSITORY/hack/lab.d/control-planes.sh"

# What a restart, or a change to a member's files, would change.
fingerprint() {
  local name
  for name in m{1..3}; do
    processes "$name" 'etcd|kubelet|kube-|containerd$'
    (cd "$LAB/hosts/$name" && find etc/kubernetes -type f | sort | xargs md5sum)
  done
  kubectl get nodes --output 'jsonpath={.items[*].metadata.uid}'
}

prepares() {
  step "Plain kubeadm makes three members, and Slipway is installed there"
  local name
  for name in m{1..3}; do host in "$name" /share/install.sh 1.34.3 member; done
  kubeadm_cluster 1.34.3 m{1..3}
  eventually has 17 pods '1/1 +Running' --namespace kube-system
  slipway install --image "$(image)" --providers ssh > /dev/null
  allow_control_planes
}

# The commands of docs/control-plane.md.
adopts() {
  step "A ControlPlane adopts them, and nothing is restarted or rewritten"
  local before
  before=$(fingerprint)
  host in m1 bash -e <<- 'END'
	cd /etc/kubernetes
	store() { kubectl create secret generic "lab-$1" --from-file="tls.crt=pki/$2" --from-file="tls.key=pki/$3"; }
	store ca ca.crt ca.key
	store etcd etcd/ca.crt etcd/ca.key
	store proxy front-proxy-ca.crt front-proxy-ca.key
	store sa sa.pub sa.key
	kubectl create secret generic lab-kubeconfig --from-file=value=admin.conf
	END
  { host_objects m{1..4} && cluster_objects 3 1.34.3; } | kubectl apply -f -
  has_members 3 1.34.3
  diff <(echo "$before") <(fingerprint && echo) || fail "a member has changed"
  says Free kubectl get host m4 || fail "the spare Host was taken"
}

replaces() {
  step "An adopted member is replaced like any other"
  local machine
  machine=$(field host/m1 .spec.claimedBy)
  kubectl delete machine "$machine" --wait=false
  eventually is_gone node/m1
  eventually is_gone "machine/$machine"
  has_members 3 1.34.3
  has 1 hosts '^m[14] .*Free' || fail "a Host has leaked"
}

prepares
adopts
replaces
step "The adoption tests passed"
