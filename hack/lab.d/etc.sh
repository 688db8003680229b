#!/usr/bin/env bash
# Writes a host's /etc. usage: etc.sh FOLDER NAME NUMBER
set -euo pipefail
cd "$1"
name=$2 address=10.77.0.$3 pods=10.244.$3.0/24

put() { mkdir -p "$(dirname "$1")" && printf '%s\n' "${@:2}" > "$1"; }

# usage: service NAME UNIT-LINE SERVICE-LINES...
service() {
  put "systemd/system/$1.service" '[Unit]' DefaultDependencies=no StartLimitIntervalSec=0 "$2" \
    '[Service]' Restart=always RestartSec=1 Environment=PATH=/usr/sbin:/usr/bin \
    "StandardOutput=append:/var/log/$1.log" StandardError=inherit "${@:3}" '[Install]' WantedBy=host.target
}

cp -a "$LAB/packages/etc/containers" /etc/{alternatives,protocols,services} /usr/lib/os-release .
ln -s /proc/self/mounts mtab
put hostname "$name"
put hosts '127.0.0.1 localhost' "$address $name"
put machine-id "$(tr -d - < /proc/sys/kernel/random/uuid)"
put resolv.conf ''
put nsswitch.conf {passwd,group,shadow,hosts}': files'

put passwd root:x:0:0::/root:/bin/bash admin:x:1000:1000::/:/bin/bash sshd:x:100:65534::/run/sshd:/usr/sbin/nologin
put shadow {root,admin}':*:19000:0:99999:7:::'
put group root:x:0: admin:x:1000: nogroup:x:65534:
put sudoers 'Defaults secure_path=/usr/sbin:/usr/bin' 'admin ALL=(ALL) NOPASSWD: ALL'
put pam.d/sudo {auth,account,session}' required pam_permit.so'
chmod 440 sudoers

put ssh/sshd_config "ListenAddress $address" 'HostKey /etc/ssh/host_key' 'AuthorizedKeysFile /etc/ssh/authorized_keys' \
  {PasswordAuthentication,KbdInteractiveAuthentication,UsePAM,UseDNS}' no'
put ssh/authorized_keys "$(cat "$LAB/share/key.pub")"
ssh-keygen -q -t ed25519 -N '' -f ssh/host_key

# Without CAP_SYS_RESOURCE, a sandbox that asks for a lower OOM score does not start.
put containerd/config.toml 'version = 2' '[plugins."io.containerd.grpc.v1.cri"]' 'sandbox_image = "localhost/pause:3.10.1"' \
  'restrict_oom_score_adj = true' 'disable_apparmor = true' 'cni = { bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d" }'
put cni/net.d/pods.conflist '{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",' \
  '"isDefaultGateway": true, "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "'"$pods"'"}}]}'

put systemd/system/host.target '[Unit]' DefaultDependencies=no 'Wants=containerd.service sshd.service kubelet.service'
service sshd '' 'ExecStart=/usr/sbin/sshd -D -e' KillMode=process
service containerd '' ExecStart=/usr/bin/containerd Type=notify Delegate=yes KillMode=process
service kubelet ConditionPathExists=/var/lib/kubelet/config.yaml EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env \
  "ExecStart=/usr/bin/kubelet --node-ip=$address --config=/var/lib/kubelet/config.yaml \$KUBELET_KUBEADM_ARGS \\" \
  '  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf'
