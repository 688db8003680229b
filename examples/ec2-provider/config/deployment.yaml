apiVersion: apps/v1
kind: Deployment
metadata:
  name: ec2-provider
  namespace: ec2-provider
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ec2-provider
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ec2-provider
    spec:
      containers:
      - name: provider
        image: ec2-provider
        args:
        - --credentials=/credentials
        - --region=us-east-1    # repeat it for each region
        - --fleet=slipway       # one for each management cluster in an account, and the same in iam-policy.json
        ports:
        - {name: https, containerPort: 8443}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          initialDelaySeconds: 10
          timeoutSeconds: 5
        resources:
          requests: {cpu: 50m, memory: 160Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
      - name: credentials
        secret: {secretName: credentials}
      # The provider never calls Kubernetes.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # It has to run before there is a worker, since it makes them.
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, effect: NoSchedule}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: ec2-provider
