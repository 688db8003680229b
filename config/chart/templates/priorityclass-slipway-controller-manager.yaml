{{ if eq (print .Values.priorityClassName) "slipway-controller-manager" }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager
value: 1000000000
{{ end }}
