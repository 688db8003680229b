apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: slipway
  name: slipway-webhook
  namespace: {{ .Release.Namespace | quote }}
spec:
  ports:
  - name: webhook
    port: 443
    protocol: TCP
    targetPort: webhook
  selector:
    app.kubernetes.io/component: controller-manager
    app.kubernetes.io/name: slipway
