# The settings of slipway. `slipway install --values FILE` takes the same.

# The Pods' affinity.
affinity: {}

# Has cert-manager issue the webhooks' certificate. Otherwise the managers do.
certManager:
  enabled: false

# Annotations for every object, and for the Pods.
commonAnnotations: {}

# Labels for every object, and for the Pods.
commonLabels: {}

# More environment variables, as in a container: HTTPS_PROXY and NO_PROXY, for instance.
env: []

# More arguments for the manager.
extraArgs: []

# The manager's container image. Required.
image: ""

# Always, IfNotPresent or Never. Empty leaves it to Kubernetes.
imagePullPolicy: ""

# The Secrets to pull the image with, each as {name: NAME}.
imagePullSecrets: []

# text or json.
logFormat: text

# error, warn, info, debug or trace.
logLevel: info

# A PodMonitor and alerts for the Prometheus operator, and a dashboard for Grafana's sidecar. They get `labels`.
monitoring:
  enabled: false
  labels: {}

# Admits calls to the webhooks and probes from anywhere, and to the metrics only from the peers in `metricsFrom`.
networkPolicy:
  enabled: false
  metricsFrom:
  - namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: monitoring
  - namespaceSelector:
      matchLabels:
        metrics: enabled

# The labels of the Nodes that the managers may run on.
nodeSelector: {}

# While standing aside for older controllers: the only subresources of the older version, by each kind's plural.
olderSubresources: {}

# Annotations for the Pods.
podAnnotations: {}

# Labels for the Pods.
podLabels: {}

# The Pods' PriorityClass, or empty for none. It must exist, unless it is the default here.
priorityClassName: slipway-controller-manager

# The providers that the manager runs, and gets the rights of.
providers: []

# How many managers run. All serve the webhooks, which fail closed, and one runs the controllers.
replicas: 2

# The manager's requests and limits.
resources:
  limits:
    memory: 1Gi
  requests:
    cpu: 50m
    memory: 64Mi

# Tolerations beyond the managers' own, which are for control-plane Nodes and for 30 s on a dead Node.
tolerations: []
