apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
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
      path: /mutate/clusters.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.clusters.cluster.k8s.io
  reinvocationPolicy: IfNeeded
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
      path: /mutate/controlplanes.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.controlplanes.cluster.k8s.io
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - controlplanes
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /mutate/machines.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.machines.cluster.k8s.io
  reinvocationPolicy: IfNeeded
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
      path: /mutate/machinesets.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.machinesets.cluster.k8s.io
  reinvocationPolicy: IfNeeded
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
    - machinesets
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /mutate/machinedeployments.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.machinedeployments.cluster.k8s.io
  reinvocationPolicy: IfNeeded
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
    - machinedeployments
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: slipway-webhook
      namespace: {{ .Release.Namespace | quote }}
      path: /mutate/machineclasses.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.machineclasses.cluster.k8s.io
  reinvocationPolicy: IfNeeded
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
      path: /mutate/machinehealthchecks.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.machinehealthchecks.cluster.k8s.io
  reinvocationPolicy: IfNeeded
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
      path: /mutate/clusteraddons.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.clusteraddons.cluster.k8s.io
  reinvocationPolicy: IfNeeded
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
      path: /mutate/hosts.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.hosts.cluster.k8s.io
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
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
      path: /mutate/providers.cluster.k8s.io
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: mutate.providers.cluster.k8s.io
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - cluster.k8s.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - providers
    scope: Cluster
  sideEffects: None
  timeoutSeconds: 10
