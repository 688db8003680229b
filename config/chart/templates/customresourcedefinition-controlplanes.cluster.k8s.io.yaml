apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- with merge (ternary (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: controlplanes.cluster.k8s.io
spec:
  group: cluster.k8s.io
  names:
    categories:
    - cluster-api
    kind: ControlPlane
    plural: controlplanes
    singular: controlplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Healthy
      type: integer
    - jsonPath: .status.upToDateReplicas
      name: Up-to-date
      type: integer
    - jsonPath: .status.version
      name: Version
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
          The API servers and etcd of the Cluster that has the same name. Deleting it
          destroys them.
        properties:
          spec:
            description: The desired state of a ControlPlane.
            properties:
              bootstrap:
                description: Files and commands for each member, where its provider boots it with cloud-init.
                nullable: true
                properties:
                  criSocket:
                    description: >-
                      The container runtime's socket, such as unix:///run/containerd/containerd.sock,
                      where there are several.
                    nullable: true
                    type: string
                  files:
                    description: Files to write, before any command runs.
                    items:
                      description: A file on the server.
                      properties:
                        content:
                          description: Its text. Set this or secretRef.
                          nullable: true
                          type: string
                        owner:
                          description: Its owner, as USER or USER:GROUP, which the image must have. Defaults to root.
                          nullable: true
                          type: string
                        path:
                          description: Its absolute path. Required.
                          type: string
                        permissions:
                          description: Its mode, in octal. Defaults to 0644, or to 0600 with secretRef.
                          nullable: true
                          type: string
                        secretRef:
                          description: The Secret that holds it.
                          nullable: true
                          properties:
                            key:
                              description: The key. Required.
                              type: string
                            name:
                              description: The Secret's name. Required.
                              type: string
                          type: object
                      type: object
                    type: array
                  ignorePreflightErrors:
                    description: The checks of kubeadm join whose failure is only a warning, such as Swap.
                    items:
                      type: string
                    type: array
                  kubeletExtraArgs:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: More flags for the kubelet, without their leading dashes.
                    type: object
                  postJoinCommands:
                    description: Scripts to run as root after the join.
                    items:
                      description: "A script, for sh -e unless it has a #! line. The Machine's version is in KUBERNETES_VERSION."
                      properties:
                        run:
                          description: Its text. Set this or secretRef.
                          nullable: true
                          type: string
                        secretRef:
                          description: The Secret that holds it.
                          nullable: true
                          properties:
                            key:
                              description: The key. Required.
                              type: string
                            name:
                              description: The Secret's name. Required.
                              type: string
                          type: object
                      type: object
                    type: array
                  preJoinCommands:
                    description: Scripts to run as root before the join. The first that fails stops it.
                    items:
                      description: "A script, for sh -e unless it has a #! line. The Machine's version is in KUBERNETES_VERSION."
                      properties:
                        run:
                          description: Its text. Set this or secretRef.
                          nullable: true
                          type: string
                        secretRef:
                          description: The Secret that holds it.
                          nullable: true
                          properties:
                            key:
                              description: The key. Required.
                              type: string
                            name:
                              description: The Secret's name. Required.
                              type: string
                          type: object
                      type: object
                    type: array
                type: object
              deletion:
                description: How long a member's deletion waits at each step.
                properties:
                  drainTimeoutSeconds:
                    description: >-
                      How long to wait for Pods to leave before going on without them. Unset or 0
                      means no limit.
                    format: int32
                    nullable: true
                    type: integer
                  volumeDetachTimeoutSeconds:
                    description: >-
                      How long to wait for volumes to detach before going on. Unset or 0 means no
                      limit.
                    format: int32
                    nullable: true
                    type: integer
                type: object
              endpoint:
                description: >-
                  The load balancer in front of the API servers. Defaults to the Cluster's first
                  endpoint, and cannot change.
                nullable: true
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
              joinTimeoutSeconds:
                description: How long kubeadm may take on a new member. Defaults to 600.
                format: int32
                nullable: true
                type: integer
              kubeadm:
                description: Settings for kubeadm.
                properties:
                  clusterConfiguration:
                    description: >-
                      Fields of the ClusterConfiguration, at v1beta4. A change is rolled out a member
                      at a time.
                    x-kubernetes-preserve-unknown-fields: true
                  kubeProxyConfiguration:
                    description: Fields of the cluster's first KubeProxyConfiguration. They cannot change.
                    x-kubernetes-preserve-unknown-fields: true
                  kubeletConfiguration:
                    description: Fields of the cluster's first KubeletConfiguration. They cannot change.
                    x-kubernetes-preserve-unknown-fields: true
                  patchesDirectory:
                    description: >-
                      A folder of patches for kubeadm, on each server. A change is rolled out a
                      member at a time.
                    nullable: true
                    type: string
                  skipPhases:
                    description: "The add-ons that kubeadm init leaves out: addon/coredns, addon/kube-proxy. They cannot change."
                    items:
                      type: string
                    type: array
                type: object
              provider:
                description: The provider's configuration for each member. Required. It must be inline.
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
              repairAfterSeconds:
                description: >-
                  How long a member may be unhealthy before it is replaced. Defaults to 300. 0
                  means never.
                format: int32
                nullable: true
                type: integer
              replicas:
                description: "How many members there should be: an odd number up to 9. Defaults to 1."
                format: int32
                nullable: true
                type: integer
              schedulable:
                description: Whether ordinary Pods may run on the members. By default a taint keeps them off.
                nullable: true
                type: boolean
              version:
                description: >-
                  The version of Kubernetes, such as 1.34.3. Required. It may rise by one minor
                  release at a time.
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: The observed state of a ControlPlane.
            nullable: true
            properties:
              authoritiesExpire:
                description: When the first of the cluster's CAs expires.
                format: date-time
                nullable: true
                type: string
              conditions:
                description: Ready and Available.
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
              kubeconfigExpires:
                description: When the certificate in the Cluster's kubeconfig expires, if it has one.
                format: date-time
                nullable: true
                type: string
              members:
                description: etcd's members, as etcd last reported them.
                items:
                  description: One member of etcd, with the API server beside it.
                  properties:
                    certificatesExpire:
                      description: When its certificates expire.
                      format: date-time
                      nullable: true
                      type: string
                    healthy:
                      default: false
                      description: >-
                        Whether it votes and has caught up, its kubelet reports, and its static Pods
                        are ready.
                      type: boolean
                    id:
                      default: ""
                      description: Its ID in etcd, in hexadecimal.
                      type: string
                    machine:
                      description: Its Machine, if it has one.
                      nullable: true
                      type: string
                    name:
                      description: Its name in etcd, which is its Node's. It has none until it has started.
                      type: string
                    problem:
                      description: What is wrong with it.
                      nullable: true
                      type: string
                    role:
                      default: ""
                      description: Voter or Learner.
                      type: string
                    unhealthySince:
                      description: Since when it has been unhealthy.
                      format: date-time
                      nullable: true
                      type: string
                    version:
                      description: Its Machine's version, or the one that it is being upgraded to in place.
                      nullable: true
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                nullable: true
                type: integer
              readyReplicas:
                description: How many of them are healthy members.
                format: int32
                nullable: true
                type: integer
              replicas:
                description: How many Machines it has, apart from those being deleted.
                format: int32
                nullable: true
                type: integer
              upToDateReplicas:
                description: >-
                  How many of them have the spec's version and settings, and certificates that
                  are not due for renewal.
                format: int32
                nullable: true
                type: integer
              version:
                description: The version that every member, kube-proxy and CoreDNS last had together.
                nullable: true
                type: string
            type: object
        title: ControlPlane
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
