{{/* A release's name has at most 53 characters, which leaves room for the longest suffix but not always for a prefix. */}}
{{- define "reins.name" -}}
{{- if or (contains "reins" .Release.Name) (gt (len .Release.Name) 47) }}{{ .Release.Name }}{{ else }}reins-{{ .Release.Name }}{{ end }}
{{- end }}

{{/* These select the pods too, so they never change. */}}
{{- define "reins.labels" -}}
{{ dict "app.kubernetes.io/name" "reins" "app.kubernetes.io/instance" .Release.Name | toJson }}
{{- end }}

{{/* Takes the root and further labels. */}}
{{- define "reins.labelsWith" -}}
{{ merge (include "reins.labels" (first .) | fromJson) (last . | default dict) | toJson }}
{{- end }}

{{- define "reins.subjects" -}}
{{ list (dict "kind" "ServiceAccount" "name" (include "reins.name" .) "namespace" .Release.Namespace) | toJson }}
{{- end }}

{{- define "reins.image" -}}
{{- with .Values.image }}{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}{{ end }}
{{- end }}

{{/* Another name than the operator's, so that its Services and its disruption budget do not select these pods. */}}
{{- define "reins.dashboardLabels" -}}
{{ dict "app.kubernetes.io/name" "reins-dashboard" "app.kubernetes.io/instance" .Release.Name | toJson }}
{{- end }}

{{/* The start of an address that a credential may go to. */}}
{{- define "reins.privateUrl" -}}
^(https://[^/?#@\s]+|http://(127\.0\.0\.1|localhost)(:[0-9]+)?)
{{- end }}
