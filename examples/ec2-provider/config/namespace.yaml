apiVersion: v1
kind: Namespace
metadata:
  name: ec2-provider
  labels:
    pod-security.kubernetes.io/enforce: restricted
