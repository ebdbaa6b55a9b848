{{- if not (hasPrefix "https://" .Values.url) }}
{{- fail "set url to the operator's address for Delegates, starting with https://" }}
{{- end }}
{{- if not (or .Values.allow .Values.cluster.namespaces) }}
{{- fail "the Delegate could reach nothing; set cluster.namespaces, allow, or both" }}
{{- end }}
{{- $name := include "delegate.name" . }}
{{- $labels := include "delegate.labels" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ merge (fromJson $labels) (.Values.podLabels | default dict) | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{ $labels }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
      - name: delegate
        {{- with .Values.image }}
        image: {{ ternary (printf "%s@%s" .repository .digest) (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (not (empty .digest)) | quote }}
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        - delegate
        - {{ required "set name to the Delegate's name" .Values.name | quote }}
        - {{ printf "--namespace=%s" (required "set project to the Delegate's namespace in the operator's cluster" .Values.project) | quote }}
        - {{ printf "--url=%s" .Values.url | quote }}
        - --token-file=/secret/token
        {{- with .Values.caKey }}
        - {{ printf "--ca-file=/secret/%s" . | quote }}
        {{- end }}
        {{- if .Values.cluster.namespaces }}
        - --own-cluster
        {{- end }}
        {{- range .Values.allow }}
        - {{ printf "--allow=%s" . | quote }}
        {{- end }}
        - --health-address=[::]:8080
        - --log-format={{ .Values.logFormat }}
        - --log-level={{ .Values.logLevel }}
        {{- with .Values.env }}
        env: {{ toJson . }}
        {{- end }}
        ports:
        - {name: health, containerPort: 8080}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        # Ready means connected, so a rolling update keeps the old pods until the new ones work.
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 5
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: secret, mountPath: /secret, readOnly: true}
      volumes:
      - name: secret
        secret:
          secretName: {{ required "set secretName to a Secret with the key token" .Values.secretName | quote }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $labels }}
