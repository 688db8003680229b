#!/usr/bin/env bash
# The tool that docs/provider-tutorial.md calls its cloud. Here each server is a host, vm1 to vm3, with cloud-init.
#
#   cloud.sh list --      cloud.sh launch -- PROJECT NAME SIZE SEED      cloud.sh delete -- PROJECT NAME
set -euo pipefail
shopt -s nullglob
command=$1 project=${3:-} name=${4:-} seed=${6:-}

# A host must not inherit the lock.
host() { "$(dirname "$0")/host.sh" "$@" 9>&-; }
exec 9> "$LAB/cloud.lock"
flock 9

servers=("$LAB"/hosts/*/server.json)
list() { jq --slurp . "${servers[@]}" < /dev/null; }
found=$(list | jq --raw-output --arg project "$project" --arg name "$name" '.[] | select(.project == $project and .name == $name).host')

launch() {
  local number
  for number in 1 2 3; do
    [ ! -e "$LAB/hosts/vm$number" ] || continue
    # The record comes first, so that even a host that fails to boot is found and deleted.
    mkdir "$LAB/hosts/vm$number"
    jq --arg project "$project" --arg name "$name" --arg host "vm$number" --arg address "10.77.0.2$number" \
      '{$project, $name, $host, id: ."instance-id", addresses: [$address]}' "$seed/meta-data" > "$LAB/hosts/vm$number/server.json"
    host up "vm$number" "2$number" systemd "$seed"
    return
  done
  echo "all three hosts are in use" >&2
  exit 1
}

case $command in
  list) list ;;
  launch) [ -n "$found" ] || launch ;;
  delete) [ -z "$found" ] || host down "$found" ;;
  *) echo "unknown command: $command" >&2 && exit 2 ;;
esac
