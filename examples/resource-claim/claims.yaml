apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata:
  name: training
spec:
  devices:
    requests:
      - name: gpus
        deviceClassName: gpu.example.com
        count: 2
        selectors:
          - cel:
              expression: device.attributes["gpu.example.com"].model == "large"
    constraints:
      - requests: [gpus]
        matchAttribute: gpu.example.com/numaNode
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: inference
spec:
  devices:
    requests:
      - name: accelerator
        firstAvailable:
          - {name: gpu, deviceClassName: gpu.example.com}
          - {name: cpus, deviceClassName: cpu.example.com, allocationMode: All}
    config:
      - requests: [accelerator/gpu]
        opaque:
          driver: gpu.example.com
          parameters: {sharing: TimeSlicing}
