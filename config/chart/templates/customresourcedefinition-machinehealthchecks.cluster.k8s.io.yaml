apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- with merge (ternary (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: machinehealthchecks.cluster.k8s.io
spec:
  group: cluster.k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineHealthCheck
    plural: machinehealthchecks
    shortNames:
    - mhc
    singular: machinehealthcheck
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.expectedMachines
      name: Expected
      type: integer
    - jsonPath: .status.currentHealthy
      name: Healthy
      type: integer
    - jsonPath: .spec.maxUnhealthy
      name: MaxUnhealthy
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          Watches Machines, and repairs the unhealthy ones by deleting them, so that
          their sets replace them.
        properties:
          spec:
            description: What counts as unhealthy, and how fast to repair it.
            properties:
              maxInFlight:
                description: >-
                  How many repairs may be under way at once. One ends when its replacement is
                  healthy. Defaults to 1.
                format: int32
                nullable: true
                type: integer
              maxUnhealthy:
                description: |-
                  Repair stops while more Machines than this look unhealthy: a count, or a percentage. Defaults to 40%.
                  A percentage is rounded down, but not below one Machine.
                nullable: true
                x-kubernetes-int-or-string: true
              nodeStartupTimeoutSeconds:
                description: >-
                  How long a Machine may be without its first Node. Defaults to 600. 0 means no
                  limit.
                format: int32
                nullable: true
                type: integer
              selector:
                description: Picks the Machines to watch. Required.
                properties:
                  matchExpressions:
                    description: Further tests on an object's labels.
                    items:
                      description: One test on one label.
                      properties:
                        key:
                          description: The label to test.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: The values for In and NotIn. The other operators take none.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels that an object must have, with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              unhealthyConditions:
                description: |-
                  Node conditions that make a Machine unhealthy. Defaults to Ready being False or Unknown for 300 seconds.
                  A Machine that has failed, or whose Node is gone, is always unhealthy.
                items:
                  description: A state of a Node that makes its Machine unhealthy, once it has lasted.
                  properties:
                    status:
                      description: True, False or Unknown.
                      type: string
                    timeoutSeconds:
                      description: How long it must last. Required.
                      format: int32
                      nullable: true
                      type: integer
                    type:
                      description: The Node condition, such as Ready or DiskPressure.
                      type: string
                  type: object
                nullable: true
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            description: The observed state of a MachineHealthCheck.
            nullable: true
            properties:
              conditions:
                description: Ready and RemediationAllowed.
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
              currentHealthy:
                description: How many of them have a Node in none of the unhealthy conditions.
                format: int32
                nullable: true
                type: integer
              expectedMachines:
                description: How many Machines it watches, apart from those being deleted.
                format: int32
                nullable: true
                type: integer
              failedReplacements:
                description: >-
                  How many replacements in this run were unhealthy too. Each doubles the wait
                  before the next is repaired.
                format: int32
                nullable: true
                type: integer
              lastRepairTime:
                description: When it last deleted a Machine.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                nullable: true
                type: integer
              repairingSince:
                description: >-
                  When the present run of repairs began. A Machine made since then counts as a
                  replacement.
                format: date-time
                nullable: true
                type: string
            type: object
        title: MachineHealthCheck
        type: object
    served: true
    storage: true
    subresources:
      status: {}
