image:
  repository: reins
  # The default is the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by. All take webhooks.
replicas: 2

# The projects to serve, which must exist. The operator then has rights in these alone. The default is all.
namespaces: []
# Serve the namespaces labeled reins.dev/shard with this value. It excludes `namespaces`.
shard: ""

# The CRDs, the admission policies and the ClusterRoles. A cluster has them once: turn this off in any further release.
clusterResources: true

logFormat: json
logLevel: info
# The most that fetched commits and charts may take, in MiB.
cacheSize: 1024
# Labels for the Secrets and configuration copies that Reins makes, where a policy demands them.
stateLabels: {}

# The limit is for git, helm and kustomize, each of which may take 512 MiB.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}

webhooks:
  service:
    type: ClusterIP
    port: 80
    annotations: {}

# These two need the Prometheus Operator's CRDs. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
env: []
volumes: []
volumeMounts: []
