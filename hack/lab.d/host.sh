#!/usr/bin/env bash
# A "host": network, mount, PID and cgroup namespaces with an init of their own, at 10.77.0.NUMBER.
#
#   host.sh up NAME NUMBER systemd|bare [SEED]      host.sh in NAME COMMAND...      host.sh down NAME
#
# With SEED, a folder of user-data and meta-data, it runs cloud-init as it boots.
#
# The guards prevent accidents, and are no security boundary: the hosts' bridge has no other link, /proc/sys is read-only
# but for net/, and each host's cgroups are children of the caller's, whose limits still apply.
set -euo pipefail
command=$1 name=$2
home="$LAB/hosts/$name"
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids systemd unified)
nodes=(10 11 12 13 21 22 23 31 32 33 34 35)
environment=(PATH=/usr/sbin:/usr/bin HOME=/root container=other)

make_network() {
  local number=$1 other
  if [ ! -e /run/netns/lab-net ]; then
    ip netns add lab-net
    ip -n lab-net link add bridge0 up type bridge
    ip -n lab-net address add 10.77.0.1/24 dev bridge0
    # A provider listens at this address, and must be able to answer the manager's Pods.
    for other in "${nodes[@]}"; do ip -n lab-net route add "10.244.$other.0/24" via "10.77.0.$other"; done
    ip netns exec lab-net sysctl -qw net.ipv4.ip_forward=0 net.bridge.bridge-nf-call-iptables=0
  fi
  ip netns add "lab-$name"
  ip -n lab-net link add "to-$name" type veth peer name eth0 netns "lab-$name"
  ip -n lab-net link set "to-$name" master bridge0 up
  ip -n "lab-$name" link set lo up
  # A new host keeps the last one's hardware address, or its neighbours would go on sending to that for many seconds.
  ip -n "lab-$name" link set eth0 address "$(printf '02:00:0a:4d:00:%02x' "$number")" up
  ip -n "lab-$name" address add "10.77.0.$number/24" dev eth0
  # The kubelet wants a default route. This one leads nowhere.
  ip -n "lab-$name" route add default via 10.77.0.1
  for other in "${nodes[@]}"; do
    [ "$other" = "$number" ] || ip -n "lab-$name" route add "10.244.$other.0/24" via "10.77.0.$other"
  done
  ip netns exec "lab-$name" sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

make_cgroups() {
  local controller label parent
  for controller in "${controllers[@]}"; do
    case $controller in unified) label= ;; systemd) label=name=systemd ;; *) label=$controller ;; esac
    parent="/sys/fs/cgroup/$controller$(awk -F: -v label="$label" '$2 == label { print $3 }' /proc/self/cgroup)"
    parent=${parent%/}
    mkdir "$parent/lab-$name"
    echo "$parent/lab-$name" >> "$home/cgroups"
    case $controller in
      cpuset) for file in cpus mems; do cat "$parent/cpuset.$file" > "$parent/lab-$name/cpuset.$file"; done ;;
      # On a busy machine, etcd must still keep its deadlines.
      cpu) echo 4096 > "$parent/lab-$name/cpu.shares" ;;
      memory) echo 6G > "$parent/lab-$name/memory.limit_in_bytes" ;;
    esac
  done
}

# systemd manages the top of two hierarchies, so a visitor goes into a child there.
join_cgroups() {
  local cgroup
  while read -r cgroup; do
    if [[ $1 = visitor && $cgroup =~ /(systemd|unified)/ ]]; then
      cgroup+=/visitors
      mkdir -p "$cgroup"
    fi
    echo $$ > "$cgroup/cgroup.procs"
  done < "$home/cgroups"
}

mount_files() {
  mkdir -p usr etc var root run tmp proc sys dev boot share opt/{programs,rust}
  for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$folder"; done
  mount -t overlay usr -o "lowerdir=$LAB/packages/usr:/usr,upperdir=$home/upper,workdir=$home/work" usr
  mount --bind "$home/etc" etc
  mount --bind "$home/var" var
  mount --bind "$LAB/share" share
  mount --bind -o ro "$LAB/programs" opt/programs
  mount --bind -o ro "$(rustc --print sysroot)" opt/rust
  mount -t tmpfs -o mode=755 run run
  mount -t tmpfs tmp tmp
  mkdir -p var/{lib,log,tmp} run/sshd
  ln -sfn /run var/run
}

mount_devices() {
  mount -t tmpfs -o mode=755 dev dev
  mkdir dev/{pts,shm}
  # kmsg is a second null, which keeps the machine's own log private.
  for device in null:1:3 kmsg:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0; do
    IFS=: read -r file major minor <<< "$device"
    mknod -m 666 "dev/$file" c "$major" "$minor"
  done
  mount -t devpts -o newinstance,ptmxmode=666 pts dev/pts
  mount -t tmpfs shm dev/shm
  for link in ptmx:pts/ptmx fd:/proc/self/fd stdin:fd/0 stdout:fd/1 stderr:fd/2; do ln -s "${link#*:}" "dev/${link%%:*}"; done
}

mount_kernel() {
  mount -t proc proc proc
  mount --bind proc/sys/net proc/sys/net
  mount --rbind proc/sys proc/sys
  mount -o remount,bind,ro proc/sys
  # The kubelet insists on these machine-wide settings, so it is shown private files.
  mkdir run/sysctl
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    key=${setting%=*}
    echo "${setting#*=}" > "run/sysctl/${key##*/}"
    mount --bind "run/sysctl/${key##*/}" "proc/sys/$key"
  done
  mount -t sysfs -o ro sys sys
  mount -t tmpfs -o mode=755 cgroups sys/fs/cgroup
  for controller in "${controllers[@]}"; do
    case $controller in unified) how=(-t cgroup2) ;; systemd) how=(-t cgroup -o "none,name=systemd") ;; *) how=(-t cgroup -o "$controller") ;; esac
    mount --mkdir "${how[@]}" cgroup "sys/fs/cgroup/$controller"
  done
}

boot() {
  hostname "$name"
  mount -t tmpfs -o mode=755 root "$home/root"
  cd "$home/root"
  mount_files
  mount_devices
  mount_kernel
  mkdir .old
  pivot_root . .old
  cd /
  umount --lazy /.old
  mount --make-rshared /
  touch /var/booted
  [ "$1" = systemd ] || exec env -i "${environment[@]}" bash -c 'while :; do sleep 3600 & wait; done'
  exec env -i "${environment[@]}" SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/none \
    SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none /usr/lib/systemd/systemd --system --unit=host.target --log-target=null
}

is_empty() {
  local cgroups
  mapfile -t cgroups < "$home/cgroups"
  [ -z "$(find "${cgroups[@]}" -name cgroup.procs -exec cat {} + 2> /dev/null)" ]
}

within_ten_seconds() { for _ in $(seq 100); do "$@" && return; sleep 0.1; done; return 1; }

case $command in
  up)
    mkdir -p "$home"/{root,etc,var,upper,work}
    "$(dirname "$0")/etc.sh" "$home/etc" "$name" "$3"
    [ -z "${5:-}" ] || "$(dirname "$0")/cloud-init.sh" "$home" "$5"
    make_network "$3"
    make_cgroups
    setsid "$0" enter "$name" "$4" > "$LAB/logs/$name.log" 2>&1 < /dev/null &
    within_ten_seconds test -e "$home/var/booted" || { cat "$LAB/logs/$name.log" >&2; exit 1; }
    pgrep -P $! > "$home/init"
    ;;
  enter)
    join_cgroups init
    exec nsenter "--net=/run/netns/lab-$name" unshare --mount --propagation private --uts --ipc --pid --cgroup --fork --kill-child "$0" boot "$name" "$3"
    ;;
  boot) boot "$3" ;;
  in)
    join_cgroups visitor
    exec nsenter --target "$(cat "$home/init")" --mount --uts --ipc --net --pid --cgroup --root --wd \
      env -i "${environment[@]}" KUBECONFIG=/share/admin.conf "${@:3}"
    ;;
  down)
    # The number may be another process's by now.
    if init=$(cat "$home/init" 2> /dev/null) && grep -qs "/lab-$name" "/proc/$init/cgroup"; then kill -KILL "$init"; fi
    if [ -e "$home/cgroups" ]; then
      within_ten_seconds is_empty
      while read -r cgroup; do [ ! -e "$cgroup" ] || find "$cgroup" -depth -type d -exec rmdir {} +; done < "$home/cgroups"
    fi
    if [ -e "/run/netns/lab-$name" ]; then
      ip -n lab-net link delete "to-$name"
      ip netns delete "lab-$name"
    fi
    rm -rf --one-file-system "$home"
    ;;
esac
