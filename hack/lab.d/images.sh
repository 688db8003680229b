#!/usr/bin/env bash
# Runs in a host. Makes every image from local files. Nothing is ever pulled.
set -euo pipefail
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=overlay TMPDIR=/var/tmp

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

# usage: save ARCHIVE IMAGE
save() { rm -f "/share/images/$1.tar" && buildah push --quiet "$2" "docker-archive:/share/images/$1.tar:$2"; }
# usage: finish FOLDER NAME:TAG...
finish() {
  local id name
  id=$(buildah commit --quiet --rm "$container")
  mkdir -p "/share/images/$1"
  for name in "${@:2}"; do
    buildah tag "$id" "localhost/$name"
    save "$1/${name/:/-}" "localhost/$name"
  done
}

begin_with() {
  begin
  cp "/opt/programs/$1" "$root/usr/local/bin/"
  add_libraries "/opt/programs/$1"
}

add_busybox() {
  cp /usr/bin/busybox "$root/usr/bin/"
  chroot "$root" /usr/bin/busybox --install -s /usr/bin
}

# This is an old CoreDNS under the names that kubeadm asks for. It cannot read kubeadm's Corefile, so it has its own.
coredns_images() {
  begin_with tools/bin/coredns
  add_busybox
  printf '%s\n' '.:53 {' errors health ready 'kubernetes cluster.local' '}' > "$root/Corefile"
  buildah config --cmd '' --entrypoint '["sh", "-c", "exec coredns -conf /Corefile"]' "$container"
  finish node coredns:v1.12.{0,1}
}

kubernetes_images() {
  for program in kube-{apiserver,controller-manager,scheduler}; do
    begin_with "$1/bin/$program"
    finish "$1" "$program:v$1"
  done
  begin_with "$1/bin/kube-proxy"
  cp -a /usr/sbin/{xtables-nft-multi,ip{,6}tables{,-save,-restore},nft,conntrack} "$root/usr/sbin/"
  cp /etc/protocols "$root/etc/"
  add_libraries /usr/sbin/{xtables-nft-multi,nft,conntrack} /usr/lib/x86_64-linux-gnu/xtables/*.so
  cp -a /usr/lib/x86_64-linux-gnu/xtables "$root/usr/lib/x86_64-linux-gnu/"
  finish node "kube-proxy:v$1"
}

cluster_images() {
  rm -rf /share/images/*
  begin
  add_busybox
  buildah config --cmd '' --entrypoint '["sh", "-c", "trap exit TERM; sleep infinity & wait"]' --user 65535 "$container"
  finish node pause:3.10{,.1} busybox:lab
  begin_with etcd/usr/bin/etcd
  finish member etcd:3.5.16
  coredns_images
  kubernetes_images 1.33.4
  kubernetes_images 1.34.3
  cp "$0" /share/images/made-by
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

cmp --silent "$0" /share/images/made-by || cluster_images
# This is the name that config/default has.
image=docker.io/library/$(sed -n 's/^ *image: *//p' /share/source/config/manager/deployment.yaml | tr -d '"')
if [ -e /share/prebuilt ]; then from_prebuilt "$image"; else from_dockerfile "$image"; fi
save node/slipway "$image"
container=$(buildah from "$image")
root=$(buildah mount "$container")
(cd "$root" && find . -type f -size +0 | sort) > /share/image-files
cp "$root/slipway" /share/
buildah rm "$container" > /dev/null
