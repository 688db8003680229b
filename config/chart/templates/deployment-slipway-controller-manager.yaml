apiVersion: apps/v1
kind: Deployment
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
spec:
  {{- with .Values.replicas }}
  replicas: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/component: controller-manager
      app.kubernetes.io/name: slipway
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      {{- with merge (dict) (.Values.podAnnotations | default dict) (.Values.commonAnnotations | default dict) }}
      annotations: {{ toJson . }}
      {{- end }}
      {{- with merge (dict "app.kubernetes.io/component" "controller-manager" "app.kubernetes.io/name" "slipway") (.Values.podLabels | default dict) (.Values.commonLabels | default dict) }}
      labels: {{ toJson . }}
      {{- end }}
    spec:
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      containers:
      - args: {{ concat (ternary (list "manager" "--cert-dir=/certificate" "--leader-elect") (list "manager" "--leader-elect") (dig "certManager" "enabled" false .Values.AsMap)) (without (list (print "--providers=" (.Values.providers | default list | uniq | sortAlpha | join ",")) (print "--log-level=" (.Values.logLevel | default "info")) (print "--log-format=" (.Values.logFormat | default "text"))) "--providers=" "--log-level=info" "--log-format=text") (.Values.extraArgs | default list) | toJson }}
        {{- with concat (list (dict "name" "NODE_NAME" "valueFrom" (dict "fieldRef" (dict "apiVersion" "v1" "fieldPath" "spec.nodeName")))) (.Values.env | default list) }}
        env: {{ toJson . }}
        {{- end }}
        {{- with required "set image to the manager's image" .Values.image }}
        image: {{ toJson . }}
        {{- end }}
        {{- with .Values.imagePullPolicy }}
        imagePullPolicy: {{ toJson . }}
        {{- end }}
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 5
        name: manager
        ports:
        - containerPort: 9443
          name: webhook
          protocol: TCP
        - containerPort: 8080
          name: metrics
          protocol: TCP
        - containerPort: 8081
          name: probes
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 5
        {{- with .Values.resources }}
        resources: {{ toJson . }}
        {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        {{- with (ternary (list (dict "mountPath" "/certificate" "name" "certificate" "readOnly" true)) (list) (dig "certManager" "enabled" false .Values.AsMap)) }}
        volumeMounts: {{ toJson . }}
        {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ toJson . }}
      {{- end }}
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: slipway-controller-manager
      {{- with concat (list (dict "effect" "NoSchedule" "key" "node-role.kubernetes.io/control-plane") (dict "effect" "NoSchedule" "key" "node-role.kubernetes.io/master") (dict "effect" "NoExecute" "key" "node.kubernetes.io/not-ready" "operator" "Exists" "tolerationSeconds" 30) (dict "effect" "NoExecute" "key" "node.kubernetes.io/unreachable" "operator" "Exists" "tolerationSeconds" 30)) (.Values.tolerations | default list) }}
      tolerations: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: controller-manager
            app.kubernetes.io/name: slipway
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      {{- with (ternary (list (dict "name" "certificate" "secret" (dict "secretName" "slipway-webhook-tls"))) (list) (dig "certManager" "enabled" false .Values.AsMap)) }}
      volumes: {{ toJson . }}
      {{- end }}
