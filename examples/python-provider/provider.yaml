apiVersion: cluster.k8s.io/v1beta1
kind: Provider
metadata: {name: demo}
spec:
  url: https://127.0.0.1:8443
  secretRef: {namespace: default, name: demo-provider}
  providerIDPrefix: demo://
  cloudInit:
    providerID: "demo://{{ v1.instance_id }}"
  machines:
  - kind: DemoMachine
    schema:
      type: object
      required: [size]
      properties:
        size: {type: string, enum: [small, large]}
