# Registers kwok-provider-server, when that runs on the manager's own machine, as with `slipway dev`.
apiVersion: cluster.k8s.io/v1beta1
kind: Provider
metadata:
  name: kwok
spec:
  url: https://127.0.0.1:8443
  secretRef: {namespace: default, name: kwok-credentials}
  providerIDPrefix: kwok://
  machines:
  - kind: KwokMachine
