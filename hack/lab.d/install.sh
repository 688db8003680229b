#!/usr/bin/env bash
# Runs in a host, in place of a package manager and a registry. usage: install.sh VERSION [member]
set -euo pipefail
ln -sf "/opt/programs/$1/bin/"{kubeadm,kubelet} /usr/bin/
until ctr version > /dev/null 2>&1; do sleep 0.2; done
for folder in node ${2:+member "$1"}; do
  [ ! -e "/var/lib/imported-$folder" ] || continue
  for archive in "/share/images/$folder"/*.tar; do ctr --namespace k8s.io images import "$archive" > /dev/null; done
  touch "/var/lib/imported-$folder"
done
