#!/usr/bin/env bash
# Fetches what the hosts run. Debian's packages are unpacked and not installed, so this machine's own files stay as they are.
set -euo pipefail
mkdir -p "$LAB"/{hosts,logs,share/images,debs/partial,packages/usr/{bin,sbin,lib}}
cd "$LAB"
[ -e share/key ] || ssh-keygen -q -t ed25519 -N "" -C lab -f share/key

# usage: from_conda FOLDER PACKAGE...
from_conda() { [ -e "programs/$1/bin" ] || micromamba create --yes --quiet --prefix "$LAB/programs/$1" --channel conda-forge "${@:2}"; }
for version in 1.33.4 1.34.3; do from_conda "$version" kubernetes-{server,client}="$version"; done
from_conda tools kubernetes-helm coredns=1.8.4

# Debian 12 and conda-forge have only etcd 3.4, which lacks the endpoints that kubeadm probes. Debian 13's runs on 12.
if [ ! -e programs/etcd/usr/bin/etcdctl ]; then
  apt-get update -qq
  mkdir -p debian-13/lists/partial
  echo "deb $(apt-get indextargets --format "\$(REPO_URI)" 'Label: Debian' | sed -n 1p) trixie main" > debian-13/sources.list
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$LAB/debian-13/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$LAB/debian-13/lists" -o "Dir::Cache=$LAB/debian-13" -o APT::Sandbox::User=root)
  "${apt[@]}" update
  (cd debian-13 && "${apt[@]}" download etcd-server etcd-client)
  for package in debian-13/etcd-{server,client}_*.deb; do dpkg --extract "$package" programs/etcd; done
  rm -r debian-13
fi

wanted=(buildah busybox-static cloud-init conntrack containerd containernetworking-plugins haproxy iptables nftables
  openssh-server runc sudo systemd)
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
ln -sf /opt/programs/{1.34.3/bin/{kubeadm,kubelet,kubectl},tools/bin/helm,etcd/usr/bin/etcdctl} packages/usr/bin/
echo "${wanted[*]}" > packages/done
