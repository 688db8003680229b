#!/bin/sh
# Runs as root on a Host. $1 is the step. All else comes on stdin: the provider ID, one line for the step, and its file.
set -eu
root=${SLIPWAY_ROOT:-}
state=$root/var/lib/slipway
read -r id
read -r argument
# Its $1 is the container runtime's socket, if the Host names one. With two runtimes, kubeadm resets neither without it.
# shellcheck disable=SC2016
reset='kubeadm reset --force ${1:+"--cri-socket=$1"}'
# Its $1 is a folder of patches, if there is one.
# shellcheck disable=SC2016
upgrade='kubeadm upgrade node ${1:+"--patches=$1"}; systemctl daemon-reload; systemctl restart kubelet'
# Programs read their certificates as they start, so a new label restarts each static Pod in the folder $1. The
# kubelet ignores a file whose name starts with a dot.
# shellcheck disable=SC2016
renew='kubeadm certs renew all
for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do
  sed -e "/^    cluster.k8s.io.renewed:/d" -e "s|^  labels:\$|&\n    cluster.k8s.io/renewed: $2|" "$1/$pod.yaml" > "$1/.new"
  chmod 600 "$1/.new"
  mv "$1/.new" "$1/$pod.yaml"
done'

# Whether `kubeadm reset` would find something to destroy: a kubelet's credentials, static Pods, etcd's data, or a
# kubelet that listens on its port, 0x280A.
is_in_use() {
  [ -e "$root/etc/kubernetes/kubelet.conf" ] || [ -e "$root/var/lib/etcd/member" ] \
    || [ -n "$(ls "$root/etc/kubernetes/manifests" 2> /dev/null)" ] \
    || grep -qs ':280A [0:]* 0A ' "$root/proc/net/tcp" "$root/proc/net/tcp6"
}

owner() {
  if [ -e "$state/owner" ] && [ "$(cat "$state/owner")" != "$id" ]; then echo other
  elif [ ! -e "$state/join.log" ] && is_in_use; then echo cluster
  elif [ -e "$state/owner" ]; then echo us
  else echo nobody
  fi
}

# A job holds the lock for as long as it runs, so one that a reboot cut short shows as never run.
lock() {
  exec 9> "$state/lock"
  flock -n 9
}

start() {
  job=$state/$1
  shift
  rm -f "$job.exit"
  # shellcheck disable=SC2016
  setsid sh -c '"$@" 9>&-; echo $? > "$0.new"; rm -f "$0.input"; mv "$0.new" "$0.exit"' "$job" "$@" < /dev/null > "$job.log" 2>&1 &
}

if [ "$1" = inspect ]; then
  echo "owner=$(owner)"
  echo "kubelet=$(kubelet --version 2> /dev/null)"
  echo "kubeadm=$(kubeadm version -o short 2> /dev/null)"
  [ "$(owner)" = us ] || exit 0
  lock || echo "running=$(cat "$state/job")"
  for job in prepare join reset change; do
    [ ! -e "$state/$job.exit" ] || echo "$job=$(cat "$state/$job.exit") $(($(date +%s) - $(date -r "$state/$job.exit" +%s)))"
  done
  [ ! -e "$state/join.log" ] || echo began=join
  for record in prepared-for changed-for; do
    [ ! -e "$state/$record" ] || echo "$record=$(cat "$state/$record")"
  done
  exit 0
fi

# With the log of a join, a server that is in use counts as one that we joined.
if [ "$1" = adopt ]; then
  [ "$(owner)" != other ] || exit 0
  sed 's/^ *- //' "$root/etc/kubernetes/manifests/etcd.yaml" | grep -qxF -e "--name=$argument" || exit 0
  (umask 077 && mkdir -p "$state")
  echo 0 > "$state/join.exit"
  touch "$state/join.log"
fi

case $(owner) in us | nobody) ;; *) exit 3 ;; esac
(umask 077 && mkdir -p "$state")
lock
if [ "$(owner)" = nobody ]; then
  printf '%s\n' "$id" > "$state/owner.new"
  sync
  mv "$state/owner.new" "$state/owner"
fi
[ "$(owner)" = us ]
echo "$1" > "$state/job"

case $1 in
  prepare)
    cat > "$state/prepare.input"
    chmod 700 "$state/prepare.input"
    rm -f "$state/prepare.exit"
    printf '%s\n' "$argument" > "$state/prepared-for"
    start prepare env "KUBERNETES_VERSION=${argument#*:}" "$state/prepare.input"
    ;;
  join)
    [ "$(cat "$state/join.exit" 2> /dev/null)" != 0 ] || exit 0
    cat > "$state/join.input"
    # An earlier attempt may have left files that kubeadm would refuse to start over.
    if [ -e "$state/join.log" ]; then first=$reset; else first=true; fi
    start join sh -c "$first && exec kubeadm join --config \"\$0\"" "$state/join.input" "$argument"
    ;;
  member)
    # A second run could add a second member to etcd, or make a second cluster.
    [ ! -e "$state/join.log" ] || exit 0
    rm -rf "$state/member" && mkdir "$state/member"
    tar -xmof - -C "$state/member"
    : > "$state/join.log"
    sync
    start join sh "$state/member/member.sh"
    ;;
  upgrade | renew)
    patches=$(cat)
    rm -f "$state/change.exit"
    printf '%s\n' "$argument" > "$state/changed-for"
    if [ "$1" = upgrade ]; then
      start change sh -ec "$upgrade" upgrade "$patches"
    else
      start change sh -ec "$renew" renew "$root/etc/kubernetes/manifests" "$argument"
    fi
    ;;
  reset)
    if [ -e "$state/join.log" ]; then
      # A member has left etcd by now, or goes down with it. With admin.conf, kubeadm would try for minutes to remove it.
      # An upgrade leaves a copy of etcd's data in tmp, which a reset keeps.
      rm -rf "$root/etc/kubernetes/admin.conf" "$root/etc/kubernetes/tmp"
      start reset sh -c "$reset" reset "$argument"
    else
      start reset true
    fi
    ;;
  forget)
    mv "$state" "$state.old"
    rm -rf "$state.old"
    ;;
esac
