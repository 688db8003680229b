apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: slipway
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
  name: slipway-admin
rules:
- apiGroups:
  - cluster.k8s.io
  resources:
  - hosts
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
