#!/usr/bin/env bash
# Tests a ControlPlane whose members boot with cloud-init, through the tutorial's provider. Slipway runs in another cluster.
set -euo pipefail
# shellcheck source=hack/lab.d/control-planes.sh
source "$REPOSITORY/hack/lab.d/control-planes.sh"
# shellcheck source=hack/lab.d/provider.sh
source "$REPOSITORY/hack/lab.d/provider.sh"
workload=(--kubeconfig /share/desk/lab.conf)

builds() {
  step "Three members boot, and get their keys by the hand-over"
  local machine
  slipway install --image "$(image)" > /dev/null
  allow_control_planes
  start_provider
  {
    cluster_objects 3 1.34.3 '{kind: DemoMachine, size: small}'
    echo "  bootstrap: {preJoinCommands: [{run: '/share/install.sh \$KUBERNETES_VERSION member'}]}"
  } | kubectl apply -f -
  eventually is_ready
  field secret/lab-kubeconfig .data.value | base64 --decode > "$desk/lab.conf"
  has 3 nodes ' Ready +control-plane .* v1.34.3' "${workload[@]}" || fail "the cluster lacks a Node"
  for machine in $(members); do
    is "$(members | sed 's/$/ false/')" etcd_members "$(server "$machine" host)" || fail "etcd has other members"
    says '^status: done$' on "$machine" sh -c 'cloud-init status --wait > /dev/null; cloud-init status' || fail "cloud-init has failed"
    says '^Valid cloud-config' on "$machine" cloud-init schema --system || fail "the user data breaks cloud-init's schema"
  done
}

keeps_keys() {
  step "On each member, a key is in its one file, and not in the user data or a log"
  local machine pair key found user_data
  for pair in ca:ca etcd:etcd/ca proxy:front-proxy-ca sa:sa; do
    # The first line of a key is mostly its algorithm.
    key=$(field "secret/lab-${pair%:*}" '.data.tls\.key' | base64 --decode | sed -n 3p)
    for machine in $(members); do
      found=$(on "$machine" grep -rlsF --devices=skip --exclude-dir=containerd -e "$key" /etc /tmp /run /var/{log,tmp,lib/cloud,lib/slipway-bootstrap}) || true
      [ "$found" = "/etc/kubernetes/pki/${pair#*:}.key" ] || fail "on $machine, the key ${pair%:*} is in: ${found:-nothing}"
      user_data=$(user_data_files "$machine")
      [[ $user_data != *"$key"* ]] || fail "the key ${pair%:*} is in the user data"
      is 600 on "$machine" stat --format %a "$found" || fail "others can read $found"
    done
  done
}

# Prints the files in a Machine's user data, as cloud-init decodes them.
user_data_files() {
  on "$1" python3 -c '
import yaml
from cloudinit.config.cc_write_files import canonicalize_extraction, extract_contents
for file in yaml.safe_load(open("/var/lib/cloud/seed/nocloud/user-data"))["write_files"]:
    print(extract_contents(file["content"], canonicalize_extraction(file.get("encoding"))))'
}

leaves() {
  step "Deleting the Cluster destroys the members, and then the keys"
  kubectl delete cluster lab --timeout=300s
  is '[]' "$cloud" list || fail "a host is left"
  has 0 machines,controlplanes . || fail "an object is left"
  has 0 secrets '^lab-' || fail "a Secret is left"
}

builds
keeps_keys
leaves
step "The hand-over tests passed"
