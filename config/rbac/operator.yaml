# All that `reins operator` needs. It reaches workloads only as an Environment's service account, or through
# a Connector. The only ones that it makes as itself are the Jobs of script steps.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reins-operator}
rules:
- apiGroups: [reins.dev]
  resources: [services, environments, pipelines, templates, pipelineruns, runactions, connectors, triggers, releases,
    deploymentrecords, delegates, clustertemplates]
  verbs: [get, list, watch]
- apiGroups: [reins.dev]
  resources: [pipelineruns, releases] # the finalizer of an active run, and the mark that tells a restored one
  verbs: [patch]
- apiGroups: [reins.dev]
  resources: [pipelineruns] # nested, triggered and Releases' runs, the retry or rollback of a finished one, and retention
  verbs: [create, delete]
- apiGroups: [reins.dev]
  resources: [releases, runactions] # the oldest, past --keep-finished
  verbs: [delete]
- apiGroups: [reins.dev]
  resources: [runactions] # only as a dry run, to see that admission refuses a forged author
  verbs: [create]
- apiGroups: [reins.dev]
  resources: [services/status, environments/status, pipelines/status, templates/status, pipelineruns/status,
    runactions/status, connectors/status, triggers/status, releases/status, delegates/status, clustertemplates/status]
  verbs: [patch, update]
- apiGroups: [reins.dev]
  resources: [deploymentrecords, environments] # the only Environments are those that runs make on demand
  verbs: [create, update, patch, delete]
- apiGroups: [reins.dev]
  resources: [changerecords]
  verbs: [get, list, create, update, delete]
- apiGroups: [reins.dev]
  resources: [runlogs] # it reads them only after a restart, and deletes those of old runs that stay
  verbs: [get, list, create, patch, delete]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings] # an action or run older than its binding was never checked
  resourceNames: [reins-run-actions, reins-runs]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch, impersonate]
- apiGroups: [""]
  resources: [secrets] # frozen plans, scripts' variables, credentials, and what expressions may read
  verbs: [get, create, delete] # it deletes only finished runs' saved files, and the plans of old ones
- apiGroups: [coordination.k8s.io]
  resources: [leases] # one in each project keeps a second operator out
  verbs: [list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reins-operator]
  verbs: [get, update]
- apiGroups: [""]
  resources: [namespaces] # list and watch are for the label reins.dev/shard, and not needed with --namespace
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events] # why a script's pod cannot start
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
- apiGroups: [""]
  resources: [serviceaccounts/token] # short-lived, for Helm and for a script with clusterAccess
  verbs: [create]
- apiGroups: [batch]
  resources: [jobs] # script steps
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods] # how a script ended
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/exec] # only to read the files that a script saves
  verbs: [get, create]
