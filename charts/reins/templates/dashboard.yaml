{{- if (.Values.dashboard).enabled }}
{{- $name := printf "%s-dashboard" (include "reins.name" .) }}
{{- $labels := include "reins.dashboardLabels" . }}
{{- $own := .Values.dashboard }}
{{- $oidc := $own.oidc | default dict }}
{{- range $field, $value := dict "url" $own.url "oidc.issuer" $oidc.issuer "oidc.clientId" $oidc.clientId "oidc.secretName" $oidc.secretName }}
{{- if not $value }}
{{- fail (printf "dashboard.%s is not set, and the dashboard does not run without sign-in. Set dashboard.url, dashboard.oidc.issuer, dashboard.oidc.clientId and dashboard.oidc.secretName" $field) }}
{{- end }}
{{- end }}
{{- if not (regexMatch (printf "%s(/|$)" (include "reins.privateUrl" .)) $oidc.issuer) }}
{{- fail "dashboard.oidc.issuer must start with https://" }}
{{- end }}
{{- $flags := dict
  "url" $own.url "session-lifetime" $own.sessionLifetime "oidc-issuer" $oidc.issuer "oidc-client-id" $oidc.clientId
  "oidc-username-claim" $oidc.usernameClaim "oidc-username-prefix" $oidc.usernamePrefix
  "oidc-groups-claim" $oidc.groupsClaim "oidc-groups-prefix" $oidc.groupsPrefix "oidc-recheck-interval" $oidc.recheckInterval
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
spec:
  replicas: {{ $own.replicas }}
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
      - name: dashboard
        image: {{ include "reins.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - dashboard
        - --address=[::]:8484
        - --log-format={{ .Values.logFormat }}
        - --log-level={{ .Values.logLevel }}
        - --oidc-secret-file=/etc/reins/oidc/clientSecret
        {{- if $oidc.caKey }}
        - --oidc-ca-file=/etc/reins/oidc/ca.crt
        {{- end }}
        {{- range $flag, $value := $flags }}
        {{- if $value }}
        - {{ printf "--%s=%s" $flag $value | quote }}
        {{- end }}
        {{- end }}
        {{- range $oidc.scopes }}
        - {{ printf "--oidc-scope=%s" . | quote }}
        {{- end }}
        {{- range $key, $value := $oidc.authParams }}
        - {{ printf "--oidc-auth-param=%s=%s" $key $value | quote }}
        {{- end }}
        {{- range .Values.namespaces }}
        - --namespace={{ . }}
        {{- end }}
        {{- with $own.env }}
        env: {{ toJson . }}
        {{- end }}
        ports:
        - {name: http, containerPort: 8484}
        # It listens once it has read the cluster.
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 1
          failureThreshold: 120
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          timeoutSeconds: 5
        lifecycle:
          # Requests still arrive until the nodes have seen that the pod is going.
          preStop: {sleep: {seconds: 5}}
        resources: {{ toJson $own.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: oidc, mountPath: /etc/reins/oidc, readOnly: true}
      volumes:
      - name: oidc
        secret:
          secretName: {{ quote $oidc.secretName }}
          items:
          - {key: clientSecret, path: clientSecret}
          {{- with $oidc.caKey }}
          - {key: {{ quote . }}, path: ca.crt}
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
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
  {{- with $own.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $own.service.type }}
  selector: {{ $labels }}
  ports: [{name: http, port: {{ $own.service.port }}, targetPort: http}]
{{- if $own.ingress.enabled }}
{{- $host := (urlParse $own.url).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
  {{- with $own.ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $own.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
  - hosts: [{{ quote $host }}]
    {{- with $own.ingress.tlsSecretName }}
    secretName: {{ quote . }}
    {{- end }}
  rules:
  - host: {{ quote $host }}
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: http}}}}
{{- end }}
{{- end }}
