apiVersion: cluster.k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: workers
spec:
  replicas: 3
  selector:
    matchLabels: {pool: workers}
  template:
    metadata:
      labels: {pool: workers}
    spec:
      version: 1.34.3
      provider:
        config:
          kind: Ec2Machine
          account: "123456789012"
          region: us-east-1
          instanceType: m6i.large
          image: ami-0123456789abcdef0
          subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1, subnet-0123456789abcdef2]
          securityGroups: [sg-0123456789abcdef0]
          rootDisk: {sizeGiB: 50}
          tags: {team: platform}
---
# Replaces a Machine whose instance is gone, or whose Node never comes.
apiVersion: cluster.k8s.io/v1beta1
kind: MachineHealthCheck
metadata:
  name: workers
spec:
  selector:
    matchLabels: {pool: workers}
