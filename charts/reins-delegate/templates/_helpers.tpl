{{- define "delegate.name" -}}
{{- if or (contains "delegate" .Release.Name) (gt (len .Release.Name) 47) }}{{ .Release.Name }}{{ else }}reins-delegate-{{ .Release.Name }}{{ end }}
{{- end }}

{{/* These select the pods too, so they never change. */}}
{{- define "delegate.labels" -}}
{{ dict "app.kubernetes.io/name" "reins-delegate" "app.kubernetes.io/instance" .Release.Name | toJson }}
{{- end }}
