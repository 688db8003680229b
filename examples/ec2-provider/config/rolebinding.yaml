# Lets the manager make bootstrap tokens in its own cluster. Leave it out if all Nodes join other clusters.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: slipway-bootstrap-tokens-ec2
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slipway-bootstrap-tokens
subjects:
- kind: ServiceAccount
  name: slipway-controller-manager
  namespace: slipway-system
