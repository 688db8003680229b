#!/usr/bin/env bash
# Runs on the desk. Creates ConfigMaps through the balancer until it is told to stop, or for an hour, and prints each
# one's name, the HTTP code and the time. It never tries a write again.
set -euo pipefail
cd /share/desk
setting() { kubectl config view --raw --minify --output "jsonpath={$1}"; }
setting '.clusters[0].cluster.certificate-authority-data' | base64 --decode > ca.crt
setting '.users[0].user.client-certificate-data' | base64 --decode > writer.crt
setting '.users[0].user.client-key-data' | base64 --decode > writer.key
url="$(setting '.clusters[0].cluster.server')/api/v1/namespaces/writes/configmaps"

for ((number = 1; SECONDS < 3600 && number < 20000; number++)); do
  [ ! -e stop-writing ] || exit 0
  code=$(curl --silent --max-time 5 --cacert ca.crt --cert writer.crt --key writer.key --output /dev/null \
    --write-out '%{http_code}' --json "{\"metadata\": {\"name\": \"write-$number\"}}" "$url") || true
  echo "write-$number $code $EPOCHREALTIME"
  sleep 0.25
done
exit 1
