apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- with merge (ternary (dict "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "operator.slipway/namespace" (printf "%s" .Release.Namespace)) (dict "operator.slipway/namespace" (printf "%s" .Release.Namespace)) (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-webhook
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/clusters.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.clusters.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - clusters
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/controlplanes.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.controlplanes.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - controlplanes
    scope: Namespaced
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - UPDATE
    resources:
    - controlplanes/scale
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/machines.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.machines.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - machines
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/machinesets.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.machinesets.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - machinesets
    scope: Namespaced
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    - v1alpha1
    operations:
    - UPDATE
    resources:
    - machinesets/scale
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/machinedeployments.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.machinedeployments.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - machinedeployments
    scope: Namespaced
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    - v1alpha1
    operations:
    - UPDATE
    resources:
    - machinedeployments/scale
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/machineclasses.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.machineclasses.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - machineclasses
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/machinehealthchecks.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.machinehealthchecks.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - machinehealthchecks
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/clusteraddons.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.clusteraddons.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - clusteraddons
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/hosts.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.hosts.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - hosts
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /validate/providers.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.providers.cluster.k8s.io
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - providers
    scope: Cluster
  sideEffects: None
  timeoutSeconds: 10
