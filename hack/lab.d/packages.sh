#!/usr/bin/env bash
# Fetches what the hosts run. Debian's packages are unpacked and not installed, so this machine's own files stay as they are.
set -euo pipefail
mkdir -p "$LAB"/{hosts,logs,share/images,debs/partial,packages/usr/{bin,sbin,lib}}
cd "$LAB"
[ -e share/key ] || ssh-keygen -q -t ed25519 -N "" -C lab -f share/key
[ -e kubernetes/bin/kubeadm ] || micromamba create --yes --quiet --prefix "$LAB/kubernetes" --channel conda-forge \
  etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm
wanted=(buildah busybox-static cloud-init conntrack containerd containernetworking-plugins iptables nftables openssh-server
  runc sudo systemd)
[ "$(cat packages/done 2> /dev/null)" != "${wanted[*]}" ] || exit 0

apt-get update -qq
apt-get install --yes -qq --download-only --no-install-recommends -o "Dir::Cache::archives=$LAB/debs" \
  "${wanted[@]}"
for folder in bin sbin lib; do ln -sfn "usr/$folder" "packages/$folder"; done
for package in debs/*.deb; do
  # An upgrade of part of this machine's systemd would not fit the rest.
  [[ ! -e /usr/lib/systemd/systemd || ! $package =~ systemd|libudev ]] || continue
  dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory packages
done
for tool in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "packages/usr/sbin/$tool"; done
for tool in kubeadm kubelet kubectl helm; do ln -sf "/opt/kubernetes/bin/$tool" packages/usr/bin/; done
echo "${wanted[*]}" > packages/done
