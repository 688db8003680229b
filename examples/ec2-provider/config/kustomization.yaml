apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- deployment.yaml
- service.yaml
- provider.yaml
images:
- name: ec2-provider
  newName: ec2-provider    # where you pushed it
  newTag: 0.1.0
