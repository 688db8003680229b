apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- with merge (ternary (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: clusters.cluster.k8s.io
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service:
          name: slipway-webhook
          namespace: {{ .Release.Namespace | quote }}
          path: /convert/clusters.cluster.k8s.io
          port: 443
      conversionReviewVersions:
      - v1
  group: cluster.k8s.io
  names:
    categories:
    - cluster-api
    kind: Cluster
    plural: clusters
    shortNames:
    - cl
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.apiEndpoints[0].host
      name: Endpoint
      type: string
    - jsonPath: .spec.provider.config.kind
      name: Provider
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: "A Kubernetes cluster: its networks, and the infrastructure that its Machines share."
        properties:
          spec:
            description: The desired state of a Cluster.
            properties:
              clusterNetwork:
                description: The cluster's networks. Required.
                properties:
                  pods:
                    description: The ranges that Pod addresses come from. Required.
                    properties:
                      cidrBlocks:
                        description: At least one range, such as 10.96.0.0/12.
                        items:
                          type: string
                        type: array
                    type: object
                  serviceDomain:
                    description: The DNS domain of Services, such as cluster.local. Required.
                    type: string
                  services:
                    description: The ranges that Service addresses come from. Required.
                    properties:
                      cidrBlocks:
                        description: At least one range, such as 10.96.0.0/12.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              provider:
                description: >-
                  The provider's configuration for shared infrastructure, if the cluster needs
                  any.
                properties:
                  classRef:
                    description: The MachineClass that holds the configuration. It must be in the same namespace.
                    nullable: true
                    properties:
                      apiVersion:
                        description: The object's API version.
                        nullable: true
                        type: string
                      fieldPath:
                        description: The part of the object that is meant, if not all of it.
                        nullable: true
                        type: string
                      kind:
                        description: The object's kind.
                        nullable: true
                        type: string
                      name:
                        description: The object's name.
                        nullable: true
                        type: string
                      namespace:
                        description: The object's namespace.
                        nullable: true
                        type: string
                      provider:
                        description: >-
                          The provider that the class is meant for. Slipway keeps this, and goes by the
                          configuration.
                        nullable: true
                        type: string
                      resourceVersion:
                        description: The revision of the object that is meant.
                        nullable: true
                        type: string
                      uid:
                        description: The object's UID, which tells it from a later one of the same name.
                        nullable: true
                        type: string
                    type: object
                  config:
                    description: >-
                      The configuration itself. Its kind picks the provider, which defines the other
                      fields.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            default:
              observedGeneration: -1
            description: The observed state of a Cluster.
            nullable: true
            properties:
              apiEndpoints:
                description: Where the cluster's API server can be reached.
                items:
                  description: An address of an API server.
                  properties:
                    host:
                      description: The name or IP address.
                      type: string
                    port:
                      description: The TCP port.
                      format: int32
                      nullable: true
                      type: integer
                  type: object
                type: array
              conditions:
                description: Ready, and the conditions that explain it.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The object's generation when the condition was worked out.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, as one CamelCase word for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: The aspect, such as Ready.
                      type: string
                  required:
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failureMessage:
                description: That error, for people.
                nullable: true
                type: string
              failureReason:
                description: One word for an error that retrying will not fix.
                nullable: true
                type: string
              idempotencyKey:
                description: >-
                  The key that its provider is sent with each call, if that is not its UID. A
                  move sets it to the first UID.
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                nullable: true
                type: integer
              providerStatus:
                description: Whatever the provider records.
                x-kubernetes-preserve-unknown-fields: true
            type: object
        title: Cluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.v1beta1.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.v1beta1.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.apiEndpoints[0].host
      name: Endpoint
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A Kubernetes cluster: its networks, and the infrastructure that its Machines share."
        properties:
          spec:
            description: The desired state of a Cluster.
            properties:
              clusterNetwork:
                description: The cluster's networks. Required.
                properties:
                  pods:
                    description: The ranges that Pod addresses come from. Required.
                    properties:
                      cidrBlocks:
                        description: At least one range, such as 10.96.0.0/12.
                        items:
                          type: string
                        type: array
                    type: object
                  serviceDomain:
                    description: The DNS domain of Services, such as cluster.local. Required.
                    type: string
                  services:
                    description: The ranges that Service addresses come from. Required.
                    properties:
                      cidrBlocks:
                        description: At least one range, such as 10.96.0.0/12.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              providerConfig:
                description: The 2018 name of providerSpec. Set only one of them.
                nullable: true
                properties:
                  ValueFrom:
                    description: An always empty field that early 2018 clients send. It is accepted and dropped.
                    nullable: true
                    type: object
                  value:
                    description: >-
                      The configuration itself. Its kind picks the provider, which defines the other
                      fields.
                    x-kubernetes-preserve-unknown-fields: true
                  valueFrom:
                    description: Where else the configuration comes from.
                    nullable: true
                    properties:
                      machineClass:
                        description: The MachineClass that holds the configuration. It must be in the same namespace.
                        nullable: true
                        properties:
                          apiVersion:
                            description: The object's API version.
                            nullable: true
                            type: string
                          fieldPath:
                            description: The part of the object that is meant, if not all of it.
                            nullable: true
                            type: string
                          kind:
                            description: The object's kind.
                            nullable: true
                            type: string
                          name:
                            description: The object's name.
                            nullable: true
                            type: string
                          namespace:
                            description: The object's namespace.
                            nullable: true
                            type: string
                          provider:
                            description: >-
                              The provider that the class is meant for. Slipway keeps this, and goes by the
                              configuration.
                            nullable: true
                            type: string
                          resourceVersion:
                            description: The revision of the object that is meant.
                            nullable: true
                            type: string
                          uid:
                            description: The object's UID, which tells it from a later one of the same name.
                            nullable: true
                            type: string
                        type: object
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              providerSpec:
                description: >-
                  The provider's configuration for shared infrastructure, if the cluster needs
                  any.
                nullable: true
                properties:
                  ValueFrom:
                    description: An always empty field that early 2018 clients send. It is accepted and dropped.
                    nullable: true
                    type: object
                  value:
                    description: >-
                      The configuration itself. Its kind picks the provider, which defines the other
                      fields.
                    x-kubernetes-preserve-unknown-fields: true
                  valueFrom:
                    description: Where else the configuration comes from.
                    nullable: true
                    properties:
                      machineClass:
                        description: The MachineClass that holds the configuration. It must be in the same namespace.
                        nullable: true
                        properties:
                          apiVersion:
                            description: The object's API version.
                            nullable: true
                            type: string
                          fieldPath:
                            description: The part of the object that is meant, if not all of it.
                            nullable: true
                            type: string
                          kind:
                            description: The object's kind.
                            nullable: true
                            type: string
                          name:
                            description: The object's name.
                            nullable: true
                            type: string
                          namespace:
                            description: The object's namespace.
                            nullable: true
                            type: string
                          provider:
                            description: >-
                              The provider that the class is meant for. Slipway keeps this, and goes by the
                              configuration.
                            nullable: true
                            type: string
                          resourceVersion:
                            description: The revision of the object that is meant.
                            nullable: true
                            type: string
                          uid:
                            description: The object's UID, which tells it from a later one of the same name.
                            nullable: true
                            type: string
                        type: object
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: The observed state of a Cluster.
            nullable: true
            properties:
              apiEndpoints:
                description: Where the cluster's API server can be reached.
                items:
                  description: An address of an API server.
                  properties:
                    host:
                      description: The name or IP address.
                      type: string
                    port:
                      description: The TCP port.
                      format: int32
                      nullable: true
                      type: integer
                  type: object
                type: array
              errorMessage:
                description: That error, for people.
                nullable: true
                type: string
              errorReason:
                description: One word for an error that retrying will not fix.
                nullable: true
                type: string
              providerStatus:
                description: Whatever the provider records.
                x-kubernetes-preserve-unknown-fields: true
              v1beta1:
                description: >-
                  The status that v1beta1 adds. If a client drops it, the controller writes it
                  again.
                nullable: true
                properties:
                  conditions:
                    description: Ready, and the conditions that explain it.
                    items:
                      description: One aspect of an object's state.
                      properties:
                        lastTransitionTime:
                          description: When the status last changed.
                          format: date-time
                          nullable: true
                          type: string
                        message:
                          description: Why, for people.
                          type: string
                        observedGeneration:
                          description: The object's generation when the condition was worked out.
                          format: int64
                          nullable: true
                          type: integer
                        reason:
                          description: Why, as one CamelCase word for programs.
                          type: string
                        status:
                          description: True, False or Unknown.
                          type: string
                        type:
                          description: The aspect, such as Ready.
                          type: string
                      required:
                      - type
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                  idempotencyKey:
                    description: >-
                      The key that its provider is sent with each call, if that is not its UID. A
                      move sets it to the first UID.
                    nullable: true
                    type: string
                  observedGeneration:
                    description: The generation that this status describes.
                    format: int64
                    nullable: true
                    type: integer
                type: object
            type: object
        title: Cluster
        type: object
    served: true
    storage: false
    {{- with pick (dict "status" (dict)) (ternary "scale" "" (has "scale" (dig "clusters" (list "scale" "status") (.Values.olderSubresources | default dict)))) (ternary "status" "" (has "status" (dig "clusters" (list "scale" "status") (.Values.olderSubresources | default dict)))) }}
    subresources: {{ toJson . }}
    {{- end }}
