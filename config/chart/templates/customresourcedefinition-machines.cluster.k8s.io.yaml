apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- with merge (ternary (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: machines.cluster.k8s.io
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service:
          name: slipway-webhook
          namespace: {{ .Release.Namespace | quote }}
          path: /convert/machines.cluster.k8s.io
          port: 443
      conversionReviewVersions:
      - v1
  group: cluster.k8s.io
  names:
    categories:
    - cluster-api
    kind: Machine
    plural: machines
    shortNames:
    - ma
    singular: machine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodeRef.name
      name: Node
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .spec.providerID
      name: ProviderID
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          One server, and the Node that it becomes. Deleting it drains the Node and
          destroys the server.
        properties:
          spec:
            description: The desired state of a Machine.
            properties:
              bootstrap:
                description: Files and commands for the server, where its provider boots it with cloud-init.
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
              configSource:
                description: Where the kubelet's configuration comes from.
                nullable: true
                properties:
                  apiVersion:
                    description: The API version that 2018 clients put on this value.
                    nullable: true
                    type: string
                  configMap:
                    description: The ConfigMap and the key within it.
                    nullable: true
                    properties:
                      kubeletConfigKey:
                        description: The key that holds the configuration.
                        nullable: true
                        type: string
                      name:
                        description: The ConfigMap's name.
                        nullable: true
                        type: string
                      namespace:
                        description: The ConfigMap's namespace.
                        nullable: true
                        type: string
                      resourceVersion:
                        description: The revision of the ConfigMap that is meant.
                        nullable: true
                        type: string
                      uid:
                        description: The ConfigMap's UID.
                        nullable: true
                        type: string
                    type: object
                  configMapRef:
                    description: The ConfigMap, as 2018 clients name it.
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
                      resourceVersion:
                        description: The revision of the object that is meant.
                        nullable: true
                        type: string
                      uid:
                        description: The object's UID, which tells it from a later one of the same name.
                        nullable: true
                        type: string
                    type: object
                  kind:
                    description: The kind that 2018 clients put on this value.
                    nullable: true
                    type: string
                type: object
              controlPlaneVersion:
                description: The control plane's semantic version. Setting it marks a control-plane Machine.
                nullable: true
                type: string
              deletion:
                description: How long deletion waits at each step.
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
              failureDomain:
                description: >-
                  The zone to build the server in. A pool picks one if its provider reports any.
                  The server cannot move.
                nullable: true
                type: string
              node:
                description: >-
                  Settings for the Node. Labels, annotations and taints that others put on it are
                  left alone.
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Annotations to keep on the Node.
                    type: object
                  generateName:
                    description: A prefix for the Node's name, if the name is not set.
                    nullable: true
                    type: string
                  labels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels to keep on the Node.
                    type: object
                  name:
                    description: The name that the provider should give the Node.
                    nullable: true
                    type: string
                  startupTaints:
                    description: >-
                      Taints to put on the Node once, for an agent there to lift. A change to a
                      template reaches only new Machines.
                    items:
                      description: Keeps Pods that do not tolerate it off a Node.
                      properties:
                        effect:
                          description: NoSchedule, PreferNoSchedule or NoExecute.
                          type: string
                        key:
                          description: The taint's key, in label syntax.
                          type: string
                        timeAdded:
                          description: When a NoExecute taint was added.
                          format: date-time
                          nullable: true
                          type: string
                        value:
                          description: The taint's value, in label syntax.
                          nullable: true
                          type: string
                      type: object
                    type: array
                  taints:
                    description: Taints to keep on the Node.
                    items:
                      description: Keeps Pods that do not tolerate it off a Node.
                      properties:
                        effect:
                          description: NoSchedule, PreferNoSchedule or NoExecute.
                          type: string
                        key:
                          description: The taint's key, in label syntax.
                          type: string
                        timeAdded:
                          description: When a NoExecute taint was added.
                          format: date-time
                          nullable: true
                          type: string
                        value:
                          description: The taint's value, in label syntax.
                          nullable: true
                          type: string
                      type: object
                    type: array
                type: object
              provider:
                description: The provider's configuration. The server keeps the one that it was built with.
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
              providerID:
                description: >-
                  The provider's name for the server, as in the Node's spec.providerID. It cannot
                  change once set.
                nullable: true
                type: string
              version:
                description: The kubelet's semantic version, such as 1.34.3.
                nullable: true
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: The observed state of a Machine.
            nullable: true
            properties:
              addresses:
                description: The server's addresses.
                items:
                  description: One way to reach a server.
                  properties:
                    address:
                      description: The name or IP address.
                      type: string
                    type:
                      description: Hostname, InternalIP, ExternalIP, InternalDNS or ExternalDNS.
                      type: string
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
              confirmedProviderID:
                description: >-
                  The ID that the provider itself reported. Only the Node with this ID is ever
                  changed, drained or deleted.
                nullable: true
                type: string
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
              lastOperation:
                description: The last operation on the server, where another controller records it.
                nullable: true
                properties:
                  description:
                    description: What was done, for people.
                    nullable: true
                    type: string
                  lastUpdated:
                    description: When this record last changed.
                    format: date-time
                    nullable: true
                    type: string
                  state:
                    description: How far it got, such as Processing or Failed.
                    nullable: true
                    type: string
                  type:
                    description: The operation, such as Create or Delete.
                    nullable: true
                    type: string
                type: object
              lastUpdated:
                description: When the phase last changed.
                format: date-time
                nullable: true
                type: string
              nodeConditions:
                description: The Node's conditions.
                items:
                  description: One aspect of a Node's state, as the Node reports it.
                  properties:
                    lastHeartbeatTime:
                      description: >-
                        When the kubelet last reported. Slipway leaves this out, so that heartbeats
                        cause no writes.
                      format: date-time
                      nullable: true
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      nullable: true
                      type: string
                    reason:
                      description: Why, as one word.
                      nullable: true
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: The aspect, such as Ready or DiskPressure.
                      type: string
                  type: object
                type: array
              nodeRef:
                description: The Machine's Node.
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
                  resourceVersion:
                    description: The revision of the object that is meant.
                    nullable: true
                    type: string
                  uid:
                    description: The object's UID, which tells it from a later one of the same name.
                    nullable: true
                    type: string
                type: object
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                nullable: true
                type: integer
              phase:
                description: Pending, Provisioning, Provisioned, Running, Deleting or Failed.
                nullable: true
                type: string
              providerStatus:
                description: Whatever the provider records.
                x-kubernetes-preserve-unknown-fields: true
              versions:
                description: The versions that the server runs.
                nullable: true
                properties:
                  controlPlane:
                    description: The control plane's semantic version, on a control-plane Machine only.
                    nullable: true
                    type: string
                  kubelet:
                    description: The kubelet's semantic version, such as 1.34.3.
                    nullable: true
                    type: string
                type: object
            type: object
        title: Machine
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.v1beta1.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodeRef.name
      name: Node
      type: string
    - jsonPath: .spec.versions.kubelet
      name: Version
      type: string
    - jsonPath: .status.v1beta1.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .spec.providerID
      name: ProviderID
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One server, and the Node that it becomes. Deleting it drains the Node and
          destroys the server.
        properties:
          spec:
            description: The desired state of a Machine.
            properties:
              configSource:
                description: Where the kubelet's configuration comes from.
                nullable: true
                properties:
                  apiVersion:
                    description: The API version that 2018 clients put on this value.
                    nullable: true
                    type: string
                  configMap:
                    description: The ConfigMap and the key within it.
                    nullable: true
                    properties:
                      kubeletConfigKey:
                        description: The key that holds the configuration.
                        nullable: true
                        type: string
                      name:
                        description: The ConfigMap's name.
                        nullable: true
                        type: string
                      namespace:
                        description: The ConfigMap's namespace.
                        nullable: true
                        type: string
                      resourceVersion:
                        description: The revision of the ConfigMap that is meant.
                        nullable: true
                        type: string
                      uid:
                        description: The ConfigMap's UID.
                        nullable: true
                        type: string
                    type: object
                  configMapRef:
                    description: The ConfigMap, as 2018 clients name it.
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
                      resourceVersion:
                        description: The revision of the object that is meant.
                        nullable: true
                        type: string
                      uid:
                        description: The object's UID, which tells it from a later one of the same name.
                        nullable: true
                        type: string
                    type: object
                  kind:
                    description: The kind that 2018 clients put on this value.
                    nullable: true
                    type: string
                type: object
              metadata:
                description: The name, labels and annotations of the Node.
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Annotations for the object.
                    type: object
                  clusterName:
                    description: Kept for old clients, with no effect.
                    nullable: true
                    type: string
                  creationTimestamp:
                    description: Kept for old clients, with no effect.
                    format: date-time
                    nullable: true
                    type: string
                  deletionGracePeriodSeconds:
                    description: Kept for old clients, with no effect.
                    format: int64
                    nullable: true
                    type: integer
                  deletionTimestamp:
                    description: Kept for old clients, with no effect.
                    format: date-time
                    nullable: true
                    type: string
                  finalizers:
                    description: Kept for old clients, with no effect.
                    items:
                      type: string
                    type: array
                  generateName:
                    description: >-
                      A name prefix for a Node. Machines from a template are named after their set
                      instead.
                    nullable: true
                    type: string
                  generation:
                    description: Kept for old clients, with no effect.
                    format: int64
                    nullable: true
                    type: integer
                  initializers:
                    description: Kept for old clients, with no effect.
                    nullable: true
                    properties:
                      pending:
                        description: The initializers that had yet to run.
                        items:
                          description: One pending initializer.
                          properties:
                            name:
                              description: The initializer's name.
                              nullable: true
                              type: string
                          type: object
                        type: array
                      result:
                        description: The Status of one that failed.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  labels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels for the object.
                    type: object
                  name:
                    description: A name for a Node. Machines from a template are named after their set instead.
                    nullable: true
                    type: string
                  namespace:
                    description: Kept for old clients, with no effect.
                    nullable: true
                    type: string
                  ownerReferences:
                    description: Kept for old clients, with no effect.
                    items:
                      description: An owner reference in nested metadata.
                      properties:
                        apiVersion:
                          description: The owner's API version.
                          nullable: true
                          type: string
                        blockOwnerDeletion:
                          description: Whether the owner's foreground deletion waits for the object.
                          nullable: true
                          type: boolean
                        controller:
                          description: Whether the owner manages the object.
                          nullable: true
                          type: boolean
                        kind:
                          description: The owner's kind.
                          nullable: true
                          type: string
                        name:
                          description: The owner's name.
                          nullable: true
                          type: string
                        uid:
                          description: The owner's UID.
                          nullable: true
                          type: string
                      type: object
                    type: array
                  resourceVersion:
                    description: Kept for old clients, with no effect.
                    nullable: true
                    type: string
                  selfLink:
                    description: Kept for old clients, with no effect.
                    nullable: true
                    type: string
                  uid:
                    description: Kept for old clients, with no effect.
                    nullable: true
                    type: string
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
              providerID:
                description: >-
                  The provider's name for the server, as in the Node's spec.providerID. It cannot
                  change once set.
                nullable: true
                type: string
              providerSpec:
                description: The provider's configuration. The server keeps the one that it was built with.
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
              taints:
                description: Taints to keep on the Node.
                items:
                  description: Keeps Pods that do not tolerate it off a Node.
                  properties:
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute.
                      type: string
                    key:
                      description: The taint's key, in label syntax.
                      type: string
                    timeAdded:
                      description: When a NoExecute taint was added.
                      format: date-time
                      nullable: true
                      type: string
                    value:
                      description: The taint's value, in label syntax.
                      nullable: true
                      type: string
                  type: object
                type: array
              versions:
                description: The versions of Kubernetes to run.
                nullable: true
                properties:
                  controlPlane:
                    description: The control plane's semantic version, on a control-plane Machine only.
                    nullable: true
                    type: string
                  kubelet:
                    description: The kubelet's semantic version, such as 1.34.3.
                    nullable: true
                    type: string
                type: object
            type: object
          status:
            description: The observed state of a Machine.
            nullable: true
            properties:
              addresses:
                description: The server's addresses.
                items:
                  description: One way to reach a server.
                  properties:
                    address:
                      description: The name or IP address.
                      type: string
                    type:
                      description: Hostname, InternalIP, ExternalIP, InternalDNS or ExternalDNS.
                      type: string
                  type: object
                type: array
              conditions:
                description: The Node's conditions.
                items:
                  description: One aspect of a Node's state, as the Node reports it.
                  properties:
                    lastHeartbeatTime:
                      description: >-
                        When the kubelet last reported. Slipway leaves this out, so that heartbeats
                        cause no writes.
                      format: date-time
                      nullable: true
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      nullable: true
                      type: string
                    reason:
                      description: Why, as one word.
                      nullable: true
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: The aspect, such as Ready or DiskPressure.
                      type: string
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
              lastOperation:
                description: The last operation on the server, where another controller records it.
                nullable: true
                properties:
                  description:
                    description: What was done, for people.
                    nullable: true
                    type: string
                  lastUpdated:
                    description: When this record last changed.
                    format: date-time
                    nullable: true
                    type: string
                  state:
                    description: How far it got, such as Processing or Failed.
                    nullable: true
                    type: string
                  type:
                    description: The operation, such as Create or Delete.
                    nullable: true
                    type: string
                type: object
              lastUpdated:
                description: When the phase last changed.
                format: date-time
                nullable: true
                type: string
              nodeRef:
                description: The Machine's Node.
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
                  resourceVersion:
                    description: The revision of the object that is meant.
                    nullable: true
                    type: string
                  uid:
                    description: The object's UID, which tells it from a later one of the same name.
                    nullable: true
                    type: string
                type: object
              phase:
                description: Pending, Provisioning, Provisioned, Running, Deleting or Failed.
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
                  confirmedProviderID:
                    description: >-
                      The ID that the provider itself reported. Only the Node with this ID is ever
                      changed, drained or deleted.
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
                type: object
              versions:
                description: The versions that the server runs.
                nullable: true
                properties:
                  controlPlane:
                    description: The control plane's semantic version, on a control-plane Machine only.
                    nullable: true
                    type: string
                  kubelet:
                    description: The kubelet's semantic version, such as 1.34.3.
                    nullable: true
                    type: string
                type: object
            type: object
        title: Machine
        type: object
    served: true
    storage: false
    {{- with pick (dict "status" (dict)) (ternary "scale" "" (has "scale" (dig "machines" (list "scale" "status") (.Values.olderSubresources | default dict)))) (ternary "status" "" (has "status" (dig "machines" (list "scale" "status") (.Values.olderSubresources | default dict)))) }}
    subresources: {{ toJson . }}
    {{- end }}
