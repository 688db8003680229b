apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 10.77.0.10
nodeRegistration:
  imagePullPolicy: Never
patches:
  directory: /etc/kubeadm-patches
skipPhases:
- addon/coredns
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
imageRepository: localhost
etcd:
  local:
    imageTag: 3.4.16
controllerManager:
  extraArgs:
  - {name: node-monitor-grace-period, value: 30s}
  - {name: leader-elect, value: "false"}
scheduler:
  extraArgs:
  - {name: leader-elect, value: "false"}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
resolvConf: ""
# Guards: it changes no kernel setting, and takes this machine's full disk for no reason to delete.
protectKernelDefaults: true
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 0%
  nodefs.available: 0%
  nodefs.inodesFree: 0%
  imagefs.available: 0%
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clusterCIDR: 10.244.0.0/16
oomScoreAdj: 0
# Guard: the conntrack table is the whole machine's.
conntrack:
  maxPerCore: 0
  tcpEstablishedTimeout: 0s
  tcpCloseWaitTimeout: 0s
