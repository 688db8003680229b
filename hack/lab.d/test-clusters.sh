#!/usr/bin/env bash
# Tests a cluster that manages itself, from bare hosts to its deletion.
set -euo pipefail
# shellcheck source=hack/lab.d/control-planes.sh
source "$REPOSITORY/hack/lab.d/control-planes.sh"

hosts_with() { (cd "$LAB/hosts" && compgen -G "m?/$1" | cut -d/ -f1); }
count_hosts_with() { hosts_with "$1" | wc -l; }
worker() { kubectl get machines --selector pool=workers --output name; }
resolves() { says 10.96.0.1 kubectl exec deployment/web -- nslookup kubernetes.default.svc.cluster.local.; }

creates() {
  step "slipway create cluster is killed while the second member joins, and the same command goes on"
  {
    host_objects m{1..5} w1
    cluster_objects 3 1.33.4
    cat <<- END
	---
	{apiVersion: v1, kind: ConfigMap, metadata: {name: writes}, data: {all: '{apiVersion: v1, kind: Namespace, metadata: {name: writes}}'}}
	---
	{apiVersion: cluster.k8s.io/v1beta1, kind: ClusterAddon, metadata: {name: writes}, spec: {
	  clusterSelector: {matchLabels: {site: lab}}, entries: [{kind: ConfigMap, name: writes}]}}
	END
  } > "$desk/lab.yaml"
  create_cluster &
  local first=$!
  eventually is 2 count_hosts_with etc/kubernetes/pki/ca.key
  host in desk sh -c "kill -KILL $(host in desk cat /run/create.pid)"
  ! wait "$first" || fail "it ended before it was killed"

  create_cluster || fail "the second run has failed"
  has_members 3 1.33.4
  is 1 count_hosts_with etc/kubernetes/super-admin.conf || fail "kubeadm init did not run exactly once"
  is 3 count_hosts_with var/lib/slipway || fail "a host was taken and forgotten"
  has 3 hosts Claimed || fail "the Hosts' claims were not moved"
  kubectl get namespace writes || fail "the add-on is missing"
  ! processes desk 'etcd|kube-|slipway' || fail "the local control plane still runs"
  ! grep -rl 'PRIVATE KEY' "$desk/state" || fail "the desk has kept a key"
  says 'exists already' create_cluster || fail "a third run does not see that it is done"
  slipway kubeconfig lab > "$desk/printed.conf"
  has 3 nodes ' Ready ' --kubeconfig /share/desk/printed.conf || fail "the printed kubeconfig does not work"
}

adds_a_worker() {
  step "A worker joins, and its Pod resolves a name through kube-proxy and CoreDNS"
  kubectl apply -f - <<- END
	{apiVersion: cluster.k8s.io/v1beta1, kind: MachineDeployment, metadata: {name: workers}, spec: {
	  replicas: 1, selector: {matchLabels: {pool: workers}}, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}},
	  template: {metadata: {labels: {pool: workers}}, spec: {version: 1.33.4,
	    provider: {config: {kind: SshMachine, hostSelector: {matchLabels: {role: worker}}}}}}}}
	END
  kubectl create deployment web --image localhost/busybox:lab
  eventually has 1 nodes '^workers-.* Ready .* v1.33.4'
  eventually resolves
}

starts_writing() {
  rm -f "$desk/stop-writing"
  host in desk /share/writer.sh > "$LAB/logs/writes.log" &
  writer=$!
  trap 'touch "$desk/stop-writing"' EXIT
  eventually grep -q ' 201 ' "$LAB/logs/writes.log"
}

stops_writing() {
  local lost
  touch "$desk/stop-writing"
  wait "$writer" || fail "the client did not write to the end"
  lost=$(comm -23 <(awk '$2 == 201 { print "configmap/" $1 }' "$LAB/logs/writes.log" | sort) \
    <(kubectl --namespace writes get configmaps --output name | sort))
  [ -z "$lost" ] || fail "acknowledged writes are lost: $lost"
  awk '$2 == 201 { if (acknowledged++ && $3 - last > gap) gap = $3 - last; last = $3 }
    END { printf "%d of %d writes were acknowledged, and none is lost. The longest gap was %.1f s\n", acknowledged, NR, gap
      exit (gap > 60) }' "$LAB/logs/writes.log" || fail "the API was away for too long"
}

repairs() {
  step "The first member's host dies, and a spare takes its place"
  local machine
  dead=$(hosts_with etc/kubernetes/super-admin.conf)
  machine=$(field "host/$dead" .spec.claimedBy)
  starts_writing
  host down "$dead"
  eventually is_gone "machine/$machine"
  has_members 3 1.33.4
  says Stranded kubectl get host "$dead" || fail "the dead Host is not set aside"
  stops_writing
}

# The worker and the add-ons may change only after the members have.
is_upgraded() {
  local worker images versions
  worker=$(worker) && images=$(addon_images) && versions=$(field controlplane/lab '.status.members[*].version') || return 1
  if [[ $versions = *1.33.4* ]]; then
    [ "$worker" = "$old_worker" ] || fail "the pool did not wait"
    [[ $images != *v1.34.3* ]] || fail "kube-proxy did not wait"
  fi
  is 1.34.3 field controlplane/lab .status.version
}

upgrades() {
  step "An upgrade from 1.33 to 1.34 loses no acknowledged write. The pool waits, and kube-proxy and CoreDNS follow"
  old_worker=$(worker)
  kubectl delete --raw /api/v1/namespaces/writes/configmaps > /dev/null
  starts_writing
  change machinedeployment/workers '{"template": {"spec": {"version": "1.34.3"}}}'
  eventually says VersionSkew kubectl get machinedeployment workers --output yaml
  change controlplane/lab '{"version": "1.34.3"}'
  TIMEOUT=1500 eventually is_upgraded
  has_members 3 1.34.3
  is 'localhost/kube-proxy:v1.34.3 localhost/coredns:v1.12.1' addon_images || fail "the add-ons have $(addon_images)"
  eventually has 4 nodes ' Ready .* v1.34.3'
  kubectl --namespace kube-system rollout status daemonset/kube-proxy --timeout=240s
  kubectl --namespace kube-system rollout status deployment/coredns --timeout=240s
  eventually resolves
  stops_writing
}

replaces_its_own_node() {
  step "The manager replaces the Node that it runs on"
  local pod node
  # The leader may be on the worker, which is the easy case.
  kubectl cordon --selector '!node-role.kubernetes.io/control-plane'
  system rollout restart deployment/slipway-controller-manager
  system rollout status deployment/slipway-controller-manager --timeout=240s
  eventually has 2 pods . --namespace slipway-system
  eventually system get pod "$(leader)"
  pod=$(leader)
  node=$(field "pod/$pod" .spec.nodeName --namespace slipway-system)
  kubectl uncordon --selector '!node-role.kubernetes.io/control-plane'

  kubectl delete machine "$node" --wait=false
  eventually is_gone "machine/$node"
  has_members 3 1.34.3
  [ "$(leader)" != "$pod" ] || fail "the old manager still leads"
  has 4 hosts Claimed || fail "a Host has leaked"
}

creates
adds_a_worker
repairs
upgrades
replaces_its_own_node
mapfile -t reachable < <(printf '%s\n' m{1..5} w1 | grep -vx "$dead")
deletes "${reachable[@]}"
step "The tests of a whole cluster passed"
