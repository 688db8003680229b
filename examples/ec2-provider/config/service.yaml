apiVersion: v1
kind: Service
metadata:
  name: ec2
  namespace: ec2-provider
spec:
  selector:
    app.kubernetes.io/name: ec2-provider
  ports:
  - {name: https, port: 8443, targetPort: https}
