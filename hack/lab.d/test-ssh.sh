#!/usr/bin/env bash
# Tests the install and the SSH provider, in the order of a cluster's life. It needs a cluster without Slipway.
set -euo pipefail
# shellcheck source=hack/lab.d/checks.sh
source "$REPOSITORY/hack/lab.d/checks.sh"
image=$(image)

probe() { echo '{"apiVersion": "cluster.k8s.io/v1alpha1", "kind": "Machine", "metadata": {"name": "probe"}}' | kubectl create --dry-run=server --output name -f -; }

installs() {
  if [ ! -e "$LAB/share/prebuilt" ]; then
    step "The Dockerfile's image has one program and no shell"
    says '^./slipway$' cat "$LAB/share/image-files" || fail "the image has more: $(cat "$LAB/share/image-files")"
  fi

  step "kubectl apply -k installs it"
  kubectl apply -k /share/source/config/default > /dev/null
  system rollout status deployment/slipway-controller-manager --timeout=120s
  eventually says machine.cluster.k8s.io/probe probe
  for overlay in cert-manager prometheus; do kubectl kustomize "/share/source/config/$overlay" > /dev/null; done
  slipway uninstall > /dev/null

  step "Helm installs it, and leaves the CRDs when it goes"
  host in cp helm install slipway /share/source/config/chart --namespace by-helm --create-namespace --set "image=$image" \
    --set 'providers={ssh}' --wait > /dev/null
  eventually says machine.cluster.k8s.io/probe probe
  host in cp helm uninstall slipway --namespace by-helm > /dev/null
  has 10 crds cluster.k8s.io || fail "Helm deleted CRDs"
  slipway uninstall > /dev/null

  step "slipway install says what is wrong, and otherwise waits until the webhooks answer"
  says 'waits in (ErrImagePull|ImagePullBackOff)' slipway install --image localhost/absent:1 --timeout 15s || fail "no reason was given"
  slipway install --image "$image" --providers ssh > /dev/null
  probe
}

joins() {
  step "A deployment of 2 turns two hosts into Ready Nodes that run Pods"
  kubectl create secret generic lab --from-file=ssh-privatekey=/share/key
  for number in 1 2 3; do
    kubectl apply -f - <<- END
	{apiVersion: cluster.k8s.io/v1beta1, kind: Host, metadata: {name: w$number}, spec: {
	  address: 10.77.0.1$number, user: $([ $number = 2 ] && echo admin || echo root), keySecret: {name: lab},
	  hostKey: "$(cat "$LAB/hosts/w$number/etc/ssh/host_key.pub")", prepareScript: 'echo \$KUBERNETES_VERSION > /var/prepared'}}
	END
  done
  kubectl apply -f - <<- END
	apiVersion: cluster.k8s.io/v1beta1
	kind: MachineDeployment
	metadata: {name: metal}
	spec:
	  replicas: 2
	  selector: {matchLabels: {pool: metal}}
	  template:
	    metadata: {labels: {pool: metal}}
	    spec:
	      version: 1.34.3
	      node: {labels: {pool: metal}}
	      provider: {config: {kind: SshMachine, resetTimeoutSeconds: 0}}
	---
	apiVersion: apps/v1
	kind: Deployment
	metadata: {name: web}
	spec:
	  replicas: 2
	  selector: {matchLabels: {app: web}}
	  template:
	    metadata: {labels: {app: web}}
	    spec:
	      nodeSelector: {pool: metal}
	      terminationGracePeriodSeconds: 2
	      containers: [{name: web, image: "localhost/busybox:lab"}]
	END
  eventually is_settled 2
  says 1.34.3 host in w2 cat /var/prepared || fail "the prepare script did not run under sudo"
  # One Pod for each Node.
  kubectl patch deployment web --patch '{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}, "template": {"spec": {"topologySpreadConstraints":
    [{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor", "labelSelector": {"matchLabels": {"app": "web"}}}]}}}}'
  kubectl rollout status deployment/web --timeout=120s
}

drains() {
  step "Scaling down drains a Pod under a disruption budget, and frees the Host"
  kubectl create poddisruptionbudget web --selector app=web --min-available 2
  kubectl scale machinedeployment metal --replicas 1
  eventually says 'cannot evict Pods: default/web' kubectl get machines --output yaml
  has 2 pods Running || fail "the budget was not kept"
  kubectl patch poddisruptionbudget web --patch '{"spec": {"minAvailable": 1}}'
  eventually is_settled 1
  eventually has 2 hosts Free
  kubectl rollout status deployment/web --timeout=120s
  kubectl delete poddisruptionbudget web
}

rolls() {
  step "Deleting the leader's Pod in mid-rollout harms nothing"
  local before old_leader
  before=$(kubectl get machines --output name) old_leader=$(leader)
  slipway rollout restart metal
  eventually says 'waiting for (kubeadm join|the prepare)' kubectl get machines --output yaml
  system delete pod "$old_leader" --wait=false
  slipway rollout status metal --timeout 4m
  eventually is_settled 1
  [[ $(kubectl get machines --output name) != "$before" && $(leader) != "$old_leader" ]] || fail "nothing was replaced"
  has 1 hosts Claimed || fail "a Host has leaked"

  step "A rolling restart under steady writes fails no request"
  system rollout restart deployment/slipway-controller-manager
  local writes=0 answer
  until says 'successfully rolled out' system rollout status deployment/slipway-controller-manager --watch=false && has 2 pods . --namespace slipway-system; do
    answer=$(probe 2>&1) || fail "a write failed after $writes: $answer"
    ((++writes < 2000)) || fail "the restart does not end"
  done
  echo "$writes writes"
  has 1 pods ' cp ' --namespace slipway-system --output wide || fail "the replicas share a Node"
}

heals() {
  step "Killing a host makes the health check replace its Machine on a spare"
  kubectl apply -f - <<- END
	{apiVersion: cluster.k8s.io/v1beta1, kind: MachineHealthCheck, metadata: {name: metal}, spec: {
	  selector: {matchLabels: {pool: metal}}, unhealthyConditions: [{type: Ready, status: Unknown, timeoutSeconds: 5}]}}
	END
  local machine dead
  machine=$(kubectl get machines --output 'jsonpath={.items[0].metadata.name}') dead=$(host_of "$machine")
  host down "$dead"
  eventually says NotFound kubectl get machine "$machine"
  eventually is_settled 1
  says Stranded kubectl get host "$dead" || fail "the dead Host is not set aside"
  kubectl delete machinehealthcheck metal
}

# The commands of docs/operations.md.
recovers() {
  step "With every manager down, the runbook finds the fault, lets the admin act, and restores admission"
  local machine
  machine=$(kubectl get machines --output 'jsonpath={.items[0].metadata.name}')
  kubectl get validatingwebhookconfiguration,mutatingwebhookconfiguration slipway-webhook --output yaml > "$LAB/share/webhooks.yaml"
  system set image deployment/slipway-controller-manager manager=localhost/absent:1
  system delete replicasets --all --cascade=foreground
  eventually says 'failed calling webhook' kubectl scale machinedeployment metal --replicas 0
  eventually says 'ImagePull' system get pods

  kubectl delete validatingwebhookconfiguration,mutatingwebhookconfiguration slipway-webhook
  eventually kubectl scale machinedeployment metal --replicas 0
  kubectl delete machine "$machine" --wait=false
  kubectl patch machine "$machine" --type merge --patch '{"metadata": {"finalizers": null}}'
  has 0 machines . || fail "the Machine is still there"

  system set image deployment/slipway-controller-manager "manager=$image"
  kubectl create -f /share/webhooks.yaml
  system rollout status deployment/slipway-controller-manager --timeout=120s
  eventually says 'must be at most 10000' kubectl scale machinedeployment metal --replicas 10001 --dry-run=server
}

installs
joins
drains
rolls
heals
recovers
step "The SSH tests passed"
