apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, continues Cluster API's original group
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: slipway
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
              hostKey:
                description: >-
                  The server's public key, as in /etc/ssh/ssh_host_ed25519_key.pub. Required. Any
                  other key is refused.
                type: string
              keySecret:
                description: The user's private key, without a passphrase. Required.
                properties:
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
