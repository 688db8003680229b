#!/usr/bin/env bash
# Runs in a host. Makes every image from local files or, with `import`, loads them. Nothing is ever pulled.
set -euo pipefail
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=overlay TMPDIR=/var/tmp

if [ "${1:-}" = import ]; then
  until ctr version > /dev/null 2>&1; do sleep 0.2; done
  for archive in /share/images/*.tar; do
    [[ $(hostname) = cp || ! $archive =~ etcd|apiserver|controller-manager|scheduler ]] || continue
    ctr --namespace k8s.io images import "$archive" > /dev/null
  done
  # etcd 3.4 lacks the endpoints that kubeadm probes.
  mkdir -p /etc/kubeadm-patches
  probe='{"httpGet": {"path": "/health"}}'
  echo '{"spec": {"containers": [{"name": "etcd", "livenessProbe": '"$probe"', "readinessProbe": '"$probe"', "startupProbe": '"$probe"'}]}}' \
    > /etc/kubeadm-patches/etcd.json
  exit
fi

begin() {
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  mkdir -p "$root"/{usr/{bin,sbin,lib,lib64,local/bin},etc,tmp}
  for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done
  buildah config --env PATH=/opt/rust/bin:/usr/local/bin:/usr/bin:/usr/sbin "$container"
}

add_libraries() {
  for library in /lib64/ld-linux-x86-64.so.2 $(ldd "$@" 2> /dev/null | awk '/=> \// { print $3 }' | sort -u); do
    install -D "$library" "$root/usr/lib/x86_64-linux-gnu/$(basename "$library")"
  done
  install /lib64/ld-linux-x86-64.so.2 "$root/usr/lib64/"
}

save() { rm -f "/share/images/$1.tar" && buildah push --quiet "$2" "docker-archive:/share/images/$1.tar:$2"; }
finish() { buildah commit --quiet --rm "$container" "localhost/$1" > /dev/null && save "${1%:*}" "localhost/$1"; }

begin_with() {
  begin
  cp "/opt/kubernetes/bin/$1" "$root/usr/local/bin/"
  add_libraries "/opt/kubernetes/bin/$1"
}

cluster_images() {
  for image in pause:3.10.1 busybox:lab; do
    begin
    cp /usr/bin/busybox "$root/usr/bin/"
    chroot "$root" /usr/bin/busybox --install -s /usr/bin
    buildah config --cmd '' --entrypoint '["sh", "-c", "trap exit TERM; sleep infinity & wait"]' --user 65535 "$container"
    finish "$image"
  done
  for image in etcd:3.4.16 kube-{apiserver,controller-manager,scheduler}:v1.34.3; do
    begin_with "${image%:*}"
    finish "$image"
  done
  begin_with kube-proxy
  cp -a /usr/sbin/{xtables-nft-multi,ip{,6}tables{,-save,-restore},nft,conntrack} "$root/usr/sbin/"
  cp /etc/protocols "$root/etc/"
  add_libraries /usr/sbin/{xtables-nft-multi,nft,conntrack} /usr/lib/x86_64-linux-gnu/xtables/*.so
  cp -a /usr/lib/x86_64-linux-gnu/xtables "$root/usr/lib/x86_64-linux-gnu/"
  finish kube-proxy:v1.34.3
}

# The Dockerfile's builder base. The compilers and the crates are mounted into it.
builder_image() {
  begin
  mkdir -p "$root"/{.cargo,etc/ssl/certs}
  cp -a /etc/alternatives "$root/etc/"
  touch "$root/etc/ssl/certs/ca-certificates.crt"
  printf '%s\n' '[source.crates-io]' 'replace-with = "local"' '[source.local]' 'directory = "/vendor"' > "$root/.cargo/config.toml"
  buildah commit --quiet --rm "$container" localhost/builder > /dev/null
}

from_dockerfile() {
  builder_image
  mkdir -p /usr/local/cargo/registry
  buildah build --pull-never --build-arg BUILDER_IMAGE=localhost/builder --build-arg "PROFILE=$PROFILE" --tag "$1" \
    --volume /usr:/usr:ro --volume /opt/rust:/opt/rust:ro --volume /share/vendor:/vendor:ro /share/source
}

# Unlike the Dockerfile's binary, this one may need shared libraries.
from_prebuilt() {
  begin
  cp /share/prebuilt "$root/slipway"
  add_libraries /share/prebuilt
  buildah config --entrypoint '["/slipway"]' --user 65532:65532 "$container"
  buildah commit --quiet --rm "$container" "$1" > /dev/null
}

[ -e /share/images/kube-proxy.tar ] || cluster_images
# This is the name that config/default has.
image=docker.io/library/$(sed -n 's/^ *image: *//p' /share/source/config/manager/deployment.yaml | tr -d '"')
if [ -e /share/prebuilt ]; then from_prebuilt "$image"; else from_dockerfile "$image"; fi
save slipway "$image"
container=$(buildah from "$image")
root=$(buildah mount "$container")
(cd "$root" && find . -type f -size +0 | sort) > /share/image-files
cp "$root/slipway" /share/
buildah rm "$container" > /dev/null
