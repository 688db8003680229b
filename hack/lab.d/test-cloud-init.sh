#!/usr/bin/env bash
# Tests bootstrap with real cloud-init, through the tutorial's provider. It needs a cluster without Slipway, and leaves one.
set -euo pipefail
# shellcheck source=hack/lab.d/checks.sh
source "$REPOSITORY/hack/lab.d/checks.sh"
# shellcheck source=hack/lab.d/provider.sh
source "$REPOSITORY/hack/lab.d/provider.sh"

# kubeadm's own token is there from the start.
tokens() {
  kubectl --namespace kube-system get secrets --field-selector type=bootstrap.kubernetes.io/token --output json |
    jq --raw-output '.items[].data."token-secret" | @base64d' | grep -vxF "${kubeadm_token:-}" || true
}
has_tokens() { [ "$(tokens | wc -l)" = "$1" ]; }

# Prints the kind of each object and the name of each log that has TEXT, as it is or as a Secret's value.
places_with() {
  local encoded kinds pod
  encoded=$(printf %s "$1" | base64 --wrap 0)
  kinds=$(kubectl api-resources --verbs list --output name | paste -sd,)
  kubectl get "$kinds" --all-namespaces --output json 2> /dev/null |
    jq --raw-output --arg text "$1" --arg encoded "$encoded" '.items[] | select(tojson | contains($text) or contains($encoded)).kind'
  for pod in $(system get pods --output name); do
    system logs "$pod" > "$LAB/logs/${pod#pod/}.log"
    grep -lF -e "$1" -e "$encoded" "$LAB/logs/${pod#pod/}.log" || true
  done
  grep -lF "$1" "$LAB/logs/provider.log" || true
}
# usage: is_only_in PLACES TEXT WHAT
is_only_in() {
  local places
  places=$(places_with "$2")
  [ "$places" = "$1" ] || fail "$3 is in: ${places:-nothing}"
}

registers() {
  step "A provider outside the cluster registers with the stock manager"
  slipway install --image "$(image)" --manager-arg=--log-level=debug > /dev/null
  kubectl --namespace kube-system create rolebinding slipway-bootstrap-tokens \
    --clusterrole slipway-bootstrap-tokens --serviceaccount slipway-system:slipway-controller-manager
  kubectl label namespace default cluster.k8s.io/joins-management-cluster=true
  kubeadm_token=$(tokens)
  start_provider
}

joins() {
  step "A host's cloud-init runs the user data, and it becomes a Ready Node"
  # Any template, shell or YAML parser on the way would change this.
  cat > "$files/text" << 'END'
## template: jinja
{{ v1.instance_id }} {% if x %} {# note #} ${HOME} $(touch /var/expanded) `touch /var/expanded` 'one' "two" \n \
key: [*anchor, !!binary x] # é 雪 🚢 lab-secret-text
END
  printf 'crlf\r\n\ttab and trailing spaces  \r\nlone\rreturn\n' >> "$files/text"
  { cat "$files/text" && printf '\0\377 no last newline'; } > "$files/binary"
  { echo "cat > /var/from-command << 'END'" && cat "$files/text" && echo END; } > "$files/command"
  kubectl create secret generic bootstrap --from-file=/share/provider/{binary,command}

  local began=$SECONDS
  kubectl apply -f - <<- END
	apiVersion: cluster.k8s.io/v1beta1
	kind: Machine
	metadata: {name: web}
	spec:
	  version: 1.34.3
	  provider: {config: {kind: DemoMachine, size: small}}
	  node:
	    labels: {pool: web}
	    taints: [{key: dedicated, value: web, effect: NoSchedule}]
	  bootstrap:
	    files:
	    - {path: /etc/lab/from-secret, secretRef: {name: bootstrap, key: binary}}
	    - {path: /etc/lab/inline, content: $(head -2 "$files/text" | jq --raw-input --slurp .), owner: "admin:admin", permissions: "0640"}
	    preJoinCommands:
	    - secretRef: {name: bootstrap, key: command}
	    - run: until [ -e /share/provider/token-was-read ]; do sleep 0.1; done
	    - run: test ! -e /etc/kubernetes/kubelet.conf && echo "\$KUBERNETES_VERSION" > /var/before-join
	    postJoinCommands:
	    - run: test -e /etc/kubernetes/kubelet.conf && touch /var/after-join
	    kubeletExtraArgs: {max-pods: "50"}
	END
  eventually has_tokens 1
  token=$(tokens)
  touch "$files/token-was-read"
  eventually is_settled 1
  echo "from the Machine to a Ready Node in $((SECONDS - began)) s"

  says '^status: done$' on web sh -c 'cloud-init status --wait > /dev/null; cloud-init status' || fail "cloud-init has failed"
  says '^Valid cloud-config' on web cloud-init schema --system || fail "the user data breaks cloud-init's schema"
  ! on web grep -E 'WARNING|ERROR|Traceback' /var/log/cloud-init.log || fail "cloud-init has complained"
}

has_what_was_asked() {
  step "The Node has its provider ID, labels and taints, and the host has the user's text byte for byte"
  local id
  id="demo://$(server web id)"
  [[ $(field node/web .spec.providerID) = "$id" && $(field machine/web .spec.providerID) = "$id" ]] || fail "the ID is not $id"
  [ "$(field node/web .metadata.labels.pool)" = web ] || fail "the label is missing"
  says dedicated=web:NoSchedule kubectl describe node web || fail "the taint is missing"
  [ "$(field node/web .status.capacity.pods)" = 50 ] || fail "the kubelet lacks its argument"
  # The manager would add these later anyway, but by then a Pod could have landed.
  says 'node-labels=[^ ]*pool=web' on web cat /var/lib/kubelet/kubeadm-flags.env || fail "it registered without the label"
  says dedicated on web cat /var/lib/kubelet/kubeadm-flags.env || fail "it registered without the taint"

  on web cmp /etc/lab/from-secret /share/provider/binary || fail "the Secret's file has changed"
  # A script loses only its CRLF line ends, which no shell could run.
  sed 's/\r$//' "$files/text" | on web cmp /var/from-command - || fail "the Secret's command has changed"
  head -2 "$files/text" | on web cmp /etc/lab/inline - || fail "the inline file has changed"
  on web test ! -e /var/expanded || fail "text was run"
  says '^root 600.admin 640$' on web stat --format '%U %a' /etc/lab/{from-secret,inline} || fail "an owner or a mode is wrong"
  says '^1.34.3$' on web cat /var/before-join || fail "a command did not run before the join"
  on web test -e /var/after-join || fail "a command did not run after the join"
}

keeps_secrets() {
  step "The token is revoked, and neither it nor the user data is in an object, an event or a log"
  eventually has_tokens 0
  eventually says '^True$' field machine/web '.status.conditions[?(@.type=="Joined")].status'
  is_only_in '' "$token" "the token"
  is_only_in '' '#cloud-config' "the user data"
  is_only_in '' lab-secret-text "the Secret's text"
  on web test ! -e /var/lib/slipway-bootstrap || fail "the host has kept the join's files"
  ! on web grep -rlF "$token" /var/log || fail "the host has logged the token"
}

refuses_another_version() {
  step "A host with another kubelet does not join, and its log says why"
  kubectl apply -f - <<- END
	{apiVersion: cluster.k8s.io/v1beta1, kind: Machine, metadata: {name: old}, spec: {
	  version: 1.33.1, provider: {config: {kind: DemoMachine, size: small}}}}
	END
  eventually has_server old
  eventually says 'status: error' on old cloud-init status
  on old grep -x "slipway: the kubelet is 1.34.3, but the Machine's version is 1.33.1" /var/log/cloud-init-output.log ||
    fail "its log gives no reason"
  on old test ! -e /etc/kubernetes/kubelet.conf || fail "it has joined"
  has 0 nodes '^old ' || fail "it has a Node"
  has_tokens 1 || fail "it has no token of its own"
  is_only_in Secret "$(tokens)" "a token that is in use"
  kubectl delete machine old --timeout=120s
  has_tokens 0 || fail "the token has outlived its Machine"
}

conforms() {
  step "slipway provider check passes with real Nodes"
  echo '{kind: DemoMachine, size: small}' > "$files/config.yaml"
  slipway provider check demo --config /share/provider/config.yaml || fail "the provider does not conform"
  is_settled 1 || fail "the check has left a Machine or a Node"
  has_tokens 0 || fail "the check has left a token"
  [ "$("$cloud" list | jq length)" = 1 ] || fail "the check has left a host"
}

leaves() {
  step "Deleting the Machine drains the Node, and only then destroys the host"
  local home
  home="$LAB/hosts/$(server web host)"
  kubectl apply -f - <<- END
	{apiVersion: v1, kind: ReplicationController, metadata: {name: guarded}, spec: {template: {
	  metadata: {labels: {app: guarded}}, spec: {nodeSelector: {pool: web}, tolerations: [{key: dedicated, value: web}],
	  terminationGracePeriodSeconds: 2, containers: [{name: main, image: "localhost/busybox:lab"}]}}}}
	END
  eventually has 1 pods '1/1 +Running'
  kubectl create poddisruptionbudget guarded --selector app=guarded --min-available 1
  kubectl delete machine web --wait=false
  eventually says 'cannot evict Pods: default/guarded' kubectl get machine web --output yaml
  has 1 pods Running || fail "the budget was not kept"
  has_server web || fail "the host went before the drain had ended"
  kubectl delete poddisruptionbudget guarded
  eventually is_settled 0
  has 0 pods Running || fail "the Pod was not evicted"
  [[ ! -e $home && ! -e /run/netns/lab-${home##*/} ]] || fail "the host is still there"

  kubectl delete replicationcontroller/guarded provider/demo secret/{bootstrap,demo-provider}
  kubectl --namespace kube-system delete rolebinding slipway-bootstrap-tokens
  kubectl label namespace default cluster.k8s.io/joins-management-cluster-
  slipway uninstall > /dev/null
}

registers
joins
has_what_was_asked
keeps_secrets
refuses_another_version
conforms
leaves
step "The cloud-init tests passed"
