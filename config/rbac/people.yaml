# Roles for people. Bind them in a project's namespace, as config/samples/trust.yaml does.
#
# An action takes `create` on runactions, and its own name in lower case as a verb on the PipelineRun.
# No role here has `bypassfreeze`, reads Secrets, writes a status, or changes or deletes a run or an action:
# those two are the audit record.
---
# Sees definitions, runs and actions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reins-viewer}
rules:
- apiGroups: [reins.dev]
  resources: [services, environments, pipelines, templates, pipelineruns, runactions, connectors, triggers, releases,
    deploymentrecords, changerecords, runlogs, delegates]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reins-operator] # says which operator serves the project
  verbs: [get]
---
# Decides approvals that name them, and changes nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reins-approver}
rules:
- apiGroups: [reins.dev]
  resources: [services, environments, pipelines, templates, pipelineruns, runactions, connectors, triggers, releases,
    deploymentrecords, changerecords, runlogs, delegates]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reins-operator] # says which operator serves the project
  verbs: [get]
- apiGroups: [reins.dev]
  resources: [runactions]
  verbs: [create]
- apiGroups: [reins.dev]
  resources: [pipelineruns]
  verbs: [approve, reject, comment]
---
# Starts runs and steers them, but opens no gate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reins-runner}
rules:
- apiGroups: [reins.dev]
  resources: [services, environments, pipelines, templates, pipelineruns, runactions, connectors, triggers, releases,
    deploymentrecords, changerecords, runlogs, delegates]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reins-operator] # says which operator serves the project
  verbs: [get]
- apiGroups: [reins.dev]
  resources: [runactions]
  verbs: [create]
- apiGroups: [reins.dev]
  resources: [pipelineruns]
  verbs: [create, start, schedule, unschedule, defer, restore, retry, rollback, pause, resume, cancel,
    markassuccess, ignore, comment]
- apiGroups: [reins.dev]
  resources: [releases] # deleting one would delete its runs
  verbs: [create]
---
# A runner who also edits what is deployed and how. Environments, Connectors and Delegates are for
# administrators.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reins-editor}
rules:
- apiGroups: [reins.dev]
  resources: [services, environments, pipelines, templates, pipelineruns, runactions, connectors, triggers, releases,
    deploymentrecords, changerecords, runlogs, delegates]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reins-operator] # says which operator serves the project
  verbs: [get]
- apiGroups: [reins.dev]
  resources: [runactions]
  verbs: [create]
- apiGroups: [reins.dev]
  resources: [pipelineruns]
  verbs: [create, start, schedule, unschedule, defer, restore, retry, rollback, pause, resume, cancel,
    markassuccess, ignore, comment]
- apiGroups: [reins.dev]
  resources: [releases] # deleting one would delete its runs
  verbs: [create]
- apiGroups: [reins.dev]
  resources: [services, pipelines, templates]
  verbs: [create, update, patch, delete]
