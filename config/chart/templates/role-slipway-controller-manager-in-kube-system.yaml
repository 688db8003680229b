{{ if has (.Values.providers | uniq | sortAlpha | join ",") (list "ssh" "simulated,ssh") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: slipway
  name: slipway-controller-manager-in-kube-system
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
{{ end }}
