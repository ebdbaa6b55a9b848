{{- if and .Values.shard .Values.namespaces }}
{{- fail "set shard or namespaces, not both" }}
{{- end }}
{{- $name := include "reins.name" . }}
{{- $labels := include "reins.labels" . }}
{{- $delegates := (.Values.delegates).enabled }}
{{- $certificate := and $delegates .Values.delegates.tlsSecretName }}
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
      labels: {{ include "reins.labelsWith" (list . .Values.podLabels) }}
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
      - name: operator
        image: {{ include "reins.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - operator
        - --leader-elect
        - --lease={{ $name }}
        - --metrics-address=[::]:8080
        - --webhook-address=[::]:9292
        {{- if $delegates }}
        - --delegate-address=[::]:9443
        {{- end }}
        {{- if $certificate }}
        - --delegate-tls=/delegate-tls
        {{- end }}
        - --cache-dir=/tmp/cache
        - --cache-size={{ int .Values.cacheSize }}
        - --keep-finished={{ int .Values.keepFinished }}
        - --log-format={{ .Values.logFormat }}
        - --log-level={{ .Values.logLevel }}
        {{- range $key, $value := .Values.stateLabels }}
        - {{ printf "--state-label=%s=%s" $key $value | quote }}
        {{- end }}
        {{- range .Values.namespaces }}
        - --namespace={{ . }}
        {{- end }}
        {{- with .Values.shard }}
        - --shard={{ . }}
        {{- end }}
        {{- with (.Values.dashboard).url }}
        {{- if not (regexMatch (printf "%s/?$" (include "reins.privateUrl" $)) .) }}
        {{- fail "dashboard.url must be https:// and a host with no path, such as https://reins.example.com" }}
        {{- end }}
        - {{ printf "--dashboard-url=%s" . | quote }}
        {{- end }}
        {{- $env := list }}
        {{- with (.Values.tracing).endpoint }}
        {{- $env = append $env (dict "name" "OTEL_EXPORTER_OTLP_ENDPOINT" "value" .) }}
        {{- end }}
        {{- with (.Values.tracing).headersSecretName }}
        {{- $source := dict "secretKeyRef" (dict "name" . "key" "headers") }}
        {{- $env = append $env (dict "name" "OTEL_EXPORTER_OTLP_HEADERS" "valueFrom" $source) }}
        {{- end }}
        {{- with concat $env (.Values.env | default list) }}
        env: {{ toJson . }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: webhooks, containerPort: 9292}
        {{- if $delegates }}
        - {name: delegates, containerPort: 9443}
        {{- end }}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 5
        lifecycle:
          # Webhooks still arrive until the nodes have seen that the pod is going.
          preStop: {sleep: {seconds: 2}}
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $certificate }}
        - {name: delegate-tls, mountPath: /delegate-tls, readOnly: true}
        {{- end }}
        {{- range .Values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      - {name: tmp, emptyDir: {}}
      {{- if $certificate }}
      - {name: delegate-tls, secret: {secretName: {{ quote $certificate }}}}
      {{- end }}
      {{- range .Values.volumes }}
      - {{ toJson . }}
      {{- end }}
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
