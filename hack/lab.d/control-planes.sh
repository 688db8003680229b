# shellcheck shell=bash
# What the tests of control planes share. Their Cluster is default/lab.
# shellcheck source=hack/lab.d/checks.sh
source "$REPOSITORY/hack/lab.d/checks.sh"
desk="$LAB/share/desk"
TIMEOUT=600

create_cluster() {
  host in desk sh -c 'echo $$ > /run/create.pid && exec "$@"' - /share/slipway create cluster -f /share/desk/lab.yaml \
    --image "$(image)" --write-kubeconfig /share/admin.conf --state-dir /share/desk/state
}

# usage: host_objects NAME...
host_objects() {
  local name role
  jq --null-input --compact-output --rawfile key "$LAB/share/key" \
    '{apiVersion: "v1", kind: "Secret", metadata: {name: "lab-ssh"}, stringData: {"ssh-privatekey": $key}}'
  for name; do
    case $name in m?) role=member ;; *) role= ;; esac
    cat <<- END
	---
	{apiVersion: cluster.k8s.io/v1beta1, kind: Host, metadata: {name: $name, labels: {role: ${role:-worker}}}, spec: {
	  address: 10.77.0.$(number "$name"), user: $([ "$name" = m2 ] && echo admin || echo root), keySecret: {name: lab-ssh},
	  hostKey: "$(cat "$LAB/hosts/$name/etc/ssh/host_key.pub")", prepareScript: '/share/install.sh "\$KUBERNETES_VERSION" $role'}}
	END
  done
}

# usage: cluster_objects REPLICAS VERSION [PROVIDER-CONFIG]
cluster_objects() {
  local ssh='{kind: SshMachine, hostSelector: {matchLabels: {role: member}}, resetTimeoutSeconds: 20}'
  cat <<- END
	---
	{apiVersion: cluster.k8s.io/v1beta1, kind: Cluster, metadata: {name: lab, labels: {site: lab}}, spec: {clusterNetwork: {
	  services: {cidrBlocks: [10.96.0.0/12]}, pods: {cidrBlocks: [10.244.0.0/16]}, serviceDomain: cluster.local}}}
	---
	apiVersion: cluster.k8s.io/v1beta1
	kind: ControlPlane
	metadata: {name: lab}
	spec:
	  replicas: $1
	  version: $2
	  endpoint: {host: $BALANCER, port: 6443}
	  repairAfterSeconds: 60
	  provider: {config: ${3:-$ssh}}
	  kubeadm: $(settings)
	END
}

allow_control_planes() {
  kubectl create rolebinding slipway-control-planes --clusterrole slipway-control-planes \
    --serviceaccount slipway-system:slipway-controller-manager
}

# A write may meet an API server or a manager that is on its way out. usage: change OBJECT SPEC
change() { eventually kubectl patch "$1" --type merge --patch "{\"spec\": $2}"; }
is() { [ "$("${@:2}" 2> /dev/null)" = "$1" ]; }
is_ready() {
  kubectl get controlplane lab --output json 2> /dev/null | jq --exit-status \
    '.status.observedGeneration == .metadata.generation and any(.status.conditions[]?; .type == "Ready" and .status == "True")' > /dev/null
}
members() { kubectl get machines --selector cluster.k8s.io/control-plane --output name | cut -d/ -f2; }
node_of() { field "machine/$1" .status.nodeRef.name; }
is_gone() { says NotFound kubectl get "$1"; }
# Prints the ID and name of each process whose name begins so. usage: processes HOST PATTERN
processes() { host in "$1" ps --no-headers -eo pid,comm | grep -E "[0-9] ($2)"; }
addon_images() { kubectl --namespace kube-system get daemonset/kube-proxy deployment/coredns --output 'jsonpath={..containers[0].image}'; }

# Asks etcd itself, and prints each member's name and whether it is a learner. usage: etcd_members HOST
etcd_members() {
  host in "$1" env --chdir /etc/kubernetes/pki/etcd etcdctl --cacert ca.crt --cert healthcheck-client.crt \
    --key healthcheck-client.key member list | awk -F', ' '{ print $3, $6 }' | sort
}

# The ControlPlane, its Machines, the Nodes and etcd all agree. usage: has_members COUNT VERSION
has_members() {
  local machine names
  eventually is_ready
  eventually is "$1 $1 $2" kubectl get controlplane lab --output 'jsonpath={.status.replicas} {.status.readyReplicas} {.status.version}'
  eventually has "$1" machines . --selector cluster.k8s.io/control-plane
  eventually has "$1" nodes control-plane
  eventually has "$1" nodes " Ready +control-plane .* v$2"
  names=$(for machine in $(members); do echo "$(node_of "$machine") false"; done | sort)
  for machine in $(members); do
    is "$names" etcd_members "$(host_of "$machine")" || fail "etcd has other members: $(etcd_members "$(host_of "$machine")")"
  done
}

is_reset() {
  local left
  left=$(cd "$LAB/hosts/$1" && find etc/kubernetes var/lib/{etcd,slipway} -type f 2> /dev/null) || true
  [ -z "$left" ] || fail "$1 has kept: $left"
  ! processes "$1" 'etcd|kubelet|kube-' || fail "$1 still runs part of the cluster"
}

# usage: deletes HOST...
deletes() {
  step "slipway delete cluster resets every host that it can reach"
  local name
  slipway delete cluster lab --yes --state-dir /share/desk/state || fail "the deletion has failed"
  for name; do is_reset "$name"; done
  ! processes desk 'etcd|kube-|slipway' || fail "the local control plane still runs"
  is '' find "$desk/state" -type f || fail "the desk has kept: $(find "$desk/state" -type f)"
}
