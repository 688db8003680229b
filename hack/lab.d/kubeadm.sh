# shellcheck shell=bash
# kubeadm's settings, and clusters that plain kubeadm makes.

# The settings of every cluster in the lab, as a ControlPlane's spec.kubeadm.
settings() {
  jq --null-input --compact-output '
    def flags: [to_entries[] | {name: .key, value}];
    # All hosts share a few cores, so the deadlines are long.
    def election: {"leader-elect-lease-duration": "40s", "leader-elect-renew-deadline": "30s", "leader-elect-retry-period": "3s"};
    {
      clusterConfiguration: {
        imageRepository: "localhost",
        etcd: {local: {imageTag: "3.5.16", extraArgs: {"heartbeat-interval": "250", "election-timeout": "2500"} | flags}},
        controllerManager: {extraArgs: (election + {"node-monitor-grace-period": "30s"}) | flags},
        scheduler: {extraArgs: election | flags}
      },
      kubeletConfiguration: {
        cgroupDriver: "cgroupfs",
        resolvConf: "",
        # Guards: it changes no kernel setting, and takes a full disk for no reason to delete.
        protectKernelDefaults: true,
        oomScoreAdj: 0,
        imageGCHighThresholdPercent: 100,
        evictionHard: {"memory.available": "0%", "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}
      },
      kubeProxyConfiguration: {
        clusterCIDR: "10.244.0.0/16",
        oomScoreAdj: 0,
        # Guard: the whole machine shares the conntrack table.
        conntrack: {maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s"}
      }
    }'
}

# usage: kubeadm_init HOST VERSION ENDPOINT [FLAG...]
kubeadm_init() {
  settings | jq --compact-output --raw-output --arg version "v$2" --arg endpoint "$3:6443" '
    {apiVersion: "kubeadm.k8s.io/v1beta4", kind: "ClusterConfiguration", kubernetesVersion: $version,
      controlPlaneEndpoint: $endpoint} + .clusterConfiguration, "---",
    {apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration"} + .kubeletConfiguration, "---",
    {apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration"} + .kubeProxyConfiguration
  ' > "$LAB/share/kubeadm.yaml"
  host in "$1" kubeadm init --config /share/kubeadm.yaml "${@:4}" > "$LAB/logs/kubeadm-$1.log" 2>&1
  host in "$1" cp /etc/kubernetes/admin.conf /share/
}

# Makes a control plane behind the balancer, one member at a time, as kubeadm's manual does. usage: kubeadm_cluster VERSION HOST...
kubeadm_cluster() {
  local name join
  kubeadm_init "$2" "$1" "$BALANCER" --upload-certs
  read -ra join <<< "$(grep -m1 -A2 'kubeadm join' "$LAB/logs/kubeadm-$2.log" | tr -d '\\\n')"
  for name in "${@:3}"; do host in "$name" "${join[@]}" > "$LAB/logs/kubeadm-$name.log" 2>&1; done
}
