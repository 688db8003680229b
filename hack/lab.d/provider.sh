# shellcheck shell=bash
# The tutorial's provider, which runs outside the cluster and boots hosts with cloud-init.
example="$REPOSITORY/examples/python-provider"
cloud="$REPOSITORY/hack/lab.d/cloud.sh"
# The hosts see this as /share/provider.
files="$LAB/share/provider"

# usage: server MACHINE FIELD
server() { "$cloud" list | jq --exit-status --raw-output --arg name "$1" ".[] | select(.name == \$name).$2"; }
has_server() { server "$1" id > /dev/null; }
on() { host in "$(server "$1" host)" "${@:2}"; }

start_provider() {
  rm -rf "$files" && mkdir "$files"
  slipway provider credentials /share/provider/credentials --host 10.77.0.1 > /dev/null
  kubectl create secret generic demo-provider --from-file=/share/provider/credentials/{ca.crt,token}
  env --chdir "$files" "CLOUD_TOOL=$cloud" LISTEN_HOST=10.77.0.1 \
    nsenter --net=/run/netns/lab-net python3 "$example/provider.py" > "$LAB/logs/provider.log" 2>&1 &
  provider=$!
  trap 'kill "$provider"' EXIT
  sed s/127.0.0.1/10.77.0.1/ "$example/provider.yaml" | kubectl apply -f -
  kubectl wait --for=condition=Ready provider/demo --timeout=120s
}
