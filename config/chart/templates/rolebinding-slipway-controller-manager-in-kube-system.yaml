{{ if has (.Values.providers | uniq | sortAlpha | join ",") (list "ssh" "simulated,ssh") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: slipway
  name: slipway-controller-manager-in-kube-system
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: slipway-controller-manager-in-kube-system
subjects:
- kind: ServiceAccount
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
{{ end }}
