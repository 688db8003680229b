apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- with merge (ternary (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: clusteraddons.cluster.k8s.io
spec:
  group: cluster.k8s.io
  names:
    categories:
    - cluster-api
    kind: ClusterAddon
    plural: clusteraddons
    shortNames:
    - addon
    singular: clusteraddon
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.selectedClusters
      name: Clusters
      type: integer
    - jsonPath: .status.appliedClusters
      name: Applied
      type: integer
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
          Keeps manifests from ConfigMaps and Secrets applied to the workload clusters
          that it selects.
        properties:
          spec:
            description: Which manifests go to which clusters.
            properties:
              clusterSelector:
                description: Picks Clusters of the same namespace. Required. Each needs a kubeconfig Secret.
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
              deletionPolicy:
                description: |-
                  What becomes of the applied objects when the add-on is deleted or a Cluster stops matching.
                  Orphan, the default, leaves them in place. Delete removes them.
                nullable: true
                type: string
              entries:
                description: >-
                  Where the manifests are. Required. A cluster gets every entry that fits its
                  version, in this order.
                items:
                  description: >-
                    One ConfigMap or Secret of the add-on's namespace. Each of its keys holds
                    manifests, as YAML or JSON.
                  properties:
                    kind:
                      description: ConfigMap or Secret.
                      type: string
                    kubernetesVersions:
                      description: >-
                        The API server versions that it is for, such as ">=1.25, <1.30" or "=1.29".
                        Unset means all.
                      nullable: true
                      type: string
                    name:
                      description: Its name.
                      type: string
                  type: object
                type: array
              ignoreFields:
                description: >-
                  Fields that are set on a new object and then left alone, since something else
                  in the cluster changes them.
                items:
                  description: Fields of an add-on's objects that it leaves alone.
                  properties:
                    kind:
                      description: The kind of the objects, such as Deployment. Required.
                      type: string
                    name:
                      description: Their name. Unset means any.
                      nullable: true
                      type: string
                    namespace:
                      description: Their namespace. Unset means any.
                      nullable: true
                      type: string
                    paths:
                      description: >-
                        JSON pointers, such as /spec/replicas. An asterisk stands for every item or
                        key. Required.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              resyncSeconds:
                description: >-
                  How often each cluster is checked for drift and for a new version. Defaults to
                  60, and is at least 5.
                format: int32
                nullable: true
                type: integer
            type: object
          status:
            default:
              observedGeneration: -1
            description: The observed state of a ClusterAddon.
            nullable: true
            properties:
              appliedClusters:
                description: How many of them have all that they should.
                format: int32
                nullable: true
                type: integer
              clusters:
                description: Each selected Cluster, and each that objects are still to be removed from.
                items:
                  description: How an add-on stands in one cluster.
                  properties:
                    entries:
                      description: The entries that fit that version, each as kind/name.
                      items:
                        type: string
                      type: array
                    inventory:
                      description: |-
                        The ConfigMap in the workload cluster that lists the applied objects, as namespace/name.
                        It is set before anything is written there.
                      nullable: true
                      type: string
                    kubernetesVersion:
                      description: The version that its API server reported.
                      nullable: true
                      type: string
                    message:
                      description: The details, for people.
                      type: string
                    name:
                      description: The Cluster's name.
                      type: string
                    state:
                      description: Applied, or else what stands in the way, as one CamelCase word.
                      type: string
                  type: object
                type: array
              conditions:
                description: Ready, Stalled and Paused.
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                nullable: true
                type: integer
              selectedClusters:
                description: How many Clusters it selects, apart from those being deleted.
                format: int32
                nullable: true
                type: integer
            type: object
        title: ClusterAddon
        type: object
    served: true
    storage: true
    subresources:
      status: {}
