{{- $name := include "delegate.name" . }}
{{- $labels := include "delegate.labels" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
automountServiceAccountToken: {{ not (empty .Values.cluster.namespaces) }}
{{- if .Values.cluster.namespaces }}
{{- if has .Release.Namespace .Values.cluster.namespaces }}
{{- fail "cluster.namespaces has the Delegate's own namespace, where the project could take its token and change its list; install it in another" }}
{{- end }}
{{- $own := printf "%s:%s" .Release.Namespace $name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson }}
{{- $source := required "files/deployer.yaml is missing: this copy of the chart has lost its symbolic link. Use one from `helm package`" (.Files.Get "files/deployer.yaml") }}
{{- $roles := splitList "\n---\n" $source }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $own }}:reader
  labels: {{ $labels }}
rules:
# The UID of this namespace tells one cluster from another.
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
{{ (last $roles | fromYaml).rules | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $own }}:reader
  labels: {{ $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $own }}:reader"}
subjects: {{ $subjects }}
{{- if not .Values.cluster.clusterRole }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $own }}:deployer
  labels: {{ $labels }}
rules: {{ (first $roles | fromYaml).rules | toJson }}
{{- end }}
{{- range .Values.cluster.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- /* A binding's role cannot change, so its name has to. */}}
  name: {{ printf "%s:%s" $own ($.Values.cluster.clusterRole | default "deployer") | quote }}
  namespace: {{ quote . }}
  labels: {{ $labels }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $.Values.cluster.clusterRole | default (printf "%s:deployer" $own) | quote }}
subjects: {{ $subjects }}
{{- end }}
{{- end }}
