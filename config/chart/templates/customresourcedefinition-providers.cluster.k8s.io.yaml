apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- with merge (ternary (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "cert-manager.io/inject-ca-from" (printf "%s/slipway-webhook-tls" .Release.Namespace) "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dict "api-approved.kubernetes.io" "unapproved, continues Cluster API's original group" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "helm.sh/resource-policy" "keep" "kustomize.toolkit.fluxcd.io/prune" "disabled" "operator.slipway/release" "0.1.0") (dig "certManager" "enabled" false .Values.AsMap)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: providers.cluster.k8s.io
spec:
  group: cluster.k8s.io
  names:
    kind: Provider
    plural: providers
    singular: provider
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.leakedServerCount
      name: Leaked
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A web service that builds and destroys servers for the manager.
        properties:
          spec:
            description: Where the provider is, what it serves, and what it is given.
            properties:
              cloudInit:
                description: If this is set, it gets user data that joins each Node.
                nullable: true
                properties:
                  providerID:
                    description: >-
                      The server's ID as a template over cloud-init's instance data, such as
                      cloud://{{ "{{" }} v1.instance_id }}. Required.
                    type: string
                type: object
              clusters:
                description: The kinds of config that it serves for Clusters.
                items:
                  description: One kind of provider config.
                  properties:
                    kind:
                      description: The config's kind, such as Ec2Machine. Required.
                      type: string
                    schema:
                      description: The schema of its fields other than apiVersion and kind, written as in a CRD.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              machines:
                description: The kinds of config that it serves for Machines.
                items:
                  description: One kind of provider config.
                  properties:
                    kind:
                      description: The config's kind, such as Ec2Machine. Required.
                      type: string
                    schema:
                      description: The schema of its fields other than apiVersion and kind, written as in a CRD.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              maxConcurrentCalls:
                description: How many calls the controllers make at once. Defaults to 16.
                format: int32
                nullable: true
                type: integer
              providerIDPrefix:
                description: >-
                  How each of its servers' IDs starts, such as aws:///. It can claim no other
                  Node. Required with machines.
                type: string
              secretRef:
                description: >-
                  The Secret with the token that the manager sends, under token, and the CA to
                  trust, under ca.crt. Required.
                properties:
                  name:
                    description: Its name. Required.
                    type: string
                  namespace:
                    description: Its namespace. Required.
                    type: string
                type: object
              secrets:
                description: >-
                  The names of the Secrets that it gets with each call, from the namespace that
                  the call is about.
                items:
                  type: string
                type: array
              service:
                description: The Service in front of it. Set this or url.
                nullable: true
                properties:
                  name:
                    description: Its name. Required.
                    type: string
                  namespace:
                    description: Its namespace. Required.
                    type: string
                  port:
                    description: Its port. Defaults to 443.
                    format: int32
                    nullable: true
                    type: integer
                type: object
              timeoutSeconds:
                description: How long a call may take. Defaults to 30.
                format: int32
                nullable: true
                type: integer
              url:
                description: Its address, such as `https://cloud.example.com:8443`.
                nullable: true
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: The observed state of a Provider.
            nullable: true
            properties:
              conditions:
                description: >-
                  Ready says whether it answers, and ServersListed whether the leaked servers are
                  up to date.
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
              leakedServerCount:
                description: How many of its servers no Machine has. Unset until it has listed them.
                format: int32
                nullable: true
                type: integer
              leakedServers:
                description: The first 100 of those.
                items:
                  description: A server, and the Machine that it was made for.
                  properties:
                    name:
                      default: ""
                      description: The Machine's name.
                      type: string
                    namespace:
                      default: ""
                      description: The Machine's namespace.
                      type: string
                    providerID:
                      default: ""
                      description: The server's ID.
                      type: string
                  type: object
                type: array
              namespaces:
                description: >-
                  The namespaces in which it has had Machines, if it declares Secrets. It lists
                  its servers with each one's.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                nullable: true
                type: integer
            type: object
        title: RegisteredProvider
        type: object
    served: true
    storage: true
    subresources:
      status: {}
