apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- with merge (ternary (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: hosts.cluster.k8s.io
spec:
  group: cluster.k8s.io
  names:
    categories:
    - cluster-api
    kind: Host
    plural: hosts
    singular: host
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .spec.claimedBy
      name: Machine
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A server with containerd, a kubelet and kubeadm, which the SSH provider can
          turn into a Node.
        properties:
          spec:
            description: How to reach the server, and which Machine has it.
            properties:
              address:
                description: Its IP address or DNS name. Required.
                type: string
              claimedBy:
                description: >-
                  The name of the Machine that has it. The provider sets this. Only the empty
                  string frees it.
                nullable: true
                type: string
              criSocket:
                description: >-
                  The container runtime's socket, such as unix:///run/containerd/containerd.sock,
                  where there are several.
                nullable: true
                type: string
              hostCA:
                description: >-
                  The public key of the CA that signed the server's host certificate, in place of
                  hostKey.
                nullable: true
                type: string
              hostKey:
                description: |-
                  The server's public key, as in /etc/ssh/ssh_host_ed25519_key.pub. Any other key is refused. This or hostCA
                  is required.
                type: string
              hostKeyAlias:
                description: The name that the host certificate must be for. Defaults to the address.
                nullable: true
                type: string
              ignorePreflightErrors:
                description: The checks of kubeadm join whose failure is only a warning, such as Swap.
                items:
                  type: string
                type: array
              jumpHost:
                description: A server to connect through. Its key defaults to this Host's.
                nullable: true
                properties:
                  address:
                    description: Its IP address or DNS name. Required.
                    type: string
                  hostCA:
                    description: The public key of the CA that signed the server's host certificate.
                    nullable: true
                    type: string
                  hostKey:
                    description: The server's public key. This or hostCA is required.
                    type: string
                  hostKeyAlias:
                    description: The name that the host certificate must be for. Defaults to the address.
                    nullable: true
                    type: string
                  keySecret:
                    description: The user's private key, without a passphrase.
                    properties:
                      certificateKey:
                        description: >-
                          The key that holds a user certificate for it, such as the file
                          id_ed25519-cert.pub.
                        nullable: true
                        type: string
                      key:
                        description: The key. Defaults to ssh-privatekey.
                        nullable: true
                        type: string
                      name:
                        description: The Secret's name.
                        type: string
                    type: object
                  port:
                    description: Its SSH port. Defaults to 22.
                    format: int32
                    nullable: true
                    type: integer
                  user:
                    description: The user to log in as. Defaults to root.
                    nullable: true
                    type: string
                type: object
              keySecret:
                description: The user's private key, without a passphrase. Required.
                properties:
                  certificateKey:
                    description: >-
                      The key that holds a user certificate for it, such as the file
                      id_ed25519-cert.pub.
                    nullable: true
                    type: string
                  key:
                    description: The key. Defaults to ssh-privatekey.
                    nullable: true
                    type: string
                  name:
                    description: The Secret's name.
                    type: string
                type: object
              kubeletExtraArgs:
                additionalProperties:
                  nullable: true
                  type: string
                description: More flags for the kubelet, without their leading dashes.
                type: object
              port:
                description: Its SSH port. Defaults to 22.
                format: int32
                nullable: true
                type: integer
              prepareScript:
                description: >-
                  A script to run as root before the server joins. The Machine's version is in
                  KUBERNETES_VERSION.
                nullable: true
                type: string
              user:
                description: >-
                  The user to log in as. Defaults to root. Any other must be able to use sudo
                  without a password.
                nullable: true
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: The observed state of a Host.
            nullable: true
            properties:
              conditions:
                description: >-
                  Ready, with the reason Free or Claimed. It is false, as Stranded, while its
                  Machine does not exist.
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
            type: object
        title: Host
        type: object
    served: true
    storage: true
    subresources:
      status: {}
