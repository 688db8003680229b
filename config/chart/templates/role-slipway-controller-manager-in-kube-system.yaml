{{ if has (.Values.providers | default list | uniq | sortAlpha | join ",") (list "ssh" "simulated,ssh") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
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
