apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  labels:
    app.kubernetes.io/name: slipway
  name: slipway-controller-manager
value: 1000000000
