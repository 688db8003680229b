{{ if has (.Values.providers | default list | uniq | sortAlpha | join ",") (list "simulated" "simulated,ssh") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - nodes/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - delete
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusteraddons
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusteraddons/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusteraddons/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusters/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusters/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - controlplanes
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - controlplanes/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - controlplanes/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - hosts
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - hosts/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - hosts/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machineclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinehealthchecks
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinehealthchecks/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinehealthchecks/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - providers
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - providers/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - providers/status
  verbs:
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - clusters.cluster.k8s.io
  - controlplanes.cluster.k8s.io
  - machines.cluster.k8s.io
  - machinesets.cluster.k8s.io
  - machinedeployments.cluster.k8s.io
  - machineclasses.cluster.k8s.io
  - machinehealthchecks.cluster.k8s.io
  - clusteraddons.cluster.k8s.io
  - hosts.cluster.k8s.io
  - providers.cluster.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - slipway-webhook
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - slipway-webhook
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1alpha1.cluster.k8s.io
  - v1beta1.cluster.k8s.io
  resources:
  - apiservices
  verbs:
  - get
  - list
  - watch
{{ end }}
{{ if has (.Values.providers | default list | uniq | sortAlpha | join ",") (list "" "ssh") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusteraddons
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusteraddons/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusteraddons/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusters/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusters/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - controlplanes
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - controlplanes/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - controlplanes/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - hosts
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - hosts/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - hosts/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machineclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinehealthchecks
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinehealthchecks/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinehealthchecks/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets/status
  verbs:
  - patch
- apiGroups:
  - cluster.k8s.io
  resources:
  - providers
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - providers/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - providers/status
  verbs:
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - clusters.cluster.k8s.io
  - controlplanes.cluster.k8s.io
  - machines.cluster.k8s.io
  - machinesets.cluster.k8s.io
  - machinedeployments.cluster.k8s.io
  - machineclasses.cluster.k8s.io
  - machinehealthchecks.cluster.k8s.io
  - clusteraddons.cluster.k8s.io
  - hosts.cluster.k8s.io
  - providers.cluster.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - slipway-webhook
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - slipway-webhook
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1alpha1.cluster.k8s.io
  - v1beta1.cluster.k8s.io
  resources:
  - apiservices
  verbs:
  - get
  - list
  - watch
{{ end }}
