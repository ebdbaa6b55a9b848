{{- /* Separate Services, so that exposing webhooks does not expose metrics. */}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "reins.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "reins.labelsWith" (list . (dict "app.kubernetes.io/component" "metrics")) }}
spec:
  selector: {{ include "reins.labels" . }}
  ports: [{name: metrics, port: 8080, targetPort: metrics}]
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "reins.name" . }}-webhooks
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "reins.labels" . }}
  {{- with .Values.webhooks.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.webhooks.service.type }}
  selector: {{ include "reins.labels" . }}
  ports: [{name: webhooks, port: {{ .Values.webhooks.service.port }}, targetPort: webhooks}]
{{- if (.Values.delegates).enabled }}
{{- $service := .Values.delegates.service | default dict }}
{{- $type := $service.type | default "ClusterIP" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "reins.name" . }}-delegate
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "reins.labels" . }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $type }}
  selector: {{ include "reins.labels" . }}
  ports:
  - name: delegates
    port: {{ $service.port | default 443 }}
    targetPort: delegates
    appProtocol: kubernetes.io/{{ if .Values.delegates.tlsSecretName }}wss{{ else }}ws{{ end }}
{{- end }}
