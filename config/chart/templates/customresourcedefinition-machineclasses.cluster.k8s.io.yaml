apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- with merge (ternary (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: machineclasses.cluster.k8s.io
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service:
          name: slipway-webhook
          namespace: {{ .Release.Namespace | quote }}
          path: /convert/machineclasses.cluster.k8s.io
          port: 443
      conversionReviewVersions:
      - v1
  group: cluster.k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineClass
    plural: machineclasses
    shortNames:
    - mc
    singular: machineclass
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.config.kind
      name: Provider
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A provider configuration that many Machines can share. Changing it affects new
          Machines only.
        properties:
          spec:
            description: The content of a MachineClass.
            properties:
              config:
                description: >-
                  The configuration. Its kind picks the provider, which defines the other fields.
                  Required.
                x-kubernetes-preserve-unknown-fields: true
            type: object
        title: MachineClass
        type: object
    served: true
    storage: true
  - additionalPrinterColumns:
    - jsonPath: .providerSpec.kind
      name: Provider
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A provider configuration that many Machines can share. Changing it affects new
          Machines only.
        properties:
          providerSpec:
            description: >-
              The configuration. Its kind picks the provider, which defines the other fields.
              Required.
            x-kubernetes-preserve-unknown-fields: true
        title: MachineClass
        type: object
    served: true
    storage: false
    {{- with pick (dict) (ternary "scale" "" (has "scale" (dig "machineclasses" (list "scale" "status") (.Values.olderSubresources | default dict)))) (ternary "status" "" (has "status" (dig "machineclasses" (list "scale" "status") (.Values.olderSubresources | default dict)))) }}
    subresources: {{ toJson . }}
    {{- end }}
