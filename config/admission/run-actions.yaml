# A RunAction is an audit record, so its author must be who it says, and entitled to the action.
# The operator looks for these two objects by name, and refuses all actions without them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: reins-run-actions}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    # The spec is immutable, so creation is all there is to check.
    - {apiGroups: [reins.dev], apiVersions: ["*"], operations: [CREATE], resources: [runactions]}
  variables:
  - name: verb
    expression: object.spec.action.lowerAscii()
  - name: foreignGroups
    expression: object.spec.?by.?groups.orValue([]).filter(g, !(g in request.userInfo.?groups.orValue([])))
  validations:
  - expression: object.spec.?by.?user.orValue('') == request.userInfo.username
    reason: Forbidden
    message: spec.by.user must be your own user name, which `kubectl auth whoami` shows
    messageExpression: >-
      'spec.by.user must be your own user name: set it to "' + request.userInfo.username + '"'
  - expression: size(variables.foreignGroups) == 0
    reason: Forbidden
    message: spec.by.groups may hold only your own groups, which `kubectl auth whoami` shows
    messageExpression: >-
      'you are not in the group "' + variables.foreignGroups[0] + '": remove it from spec.by.groups.' +
      ' `kubectl auth whoami` shows your groups'
  - expression: >-
      authorizer.group('reins.dev').resource('pipelineruns').namespace(request.namespace)
      .name(object.spec.runRef.name).check(variables.verb).allowed()
    reason: Forbidden
    message: you need the action, in lower case, as a verb on this PipelineRun. Ask an administrator for a role with it
    messageExpression: >-
      request.userInfo.username + ' may not ' + object.spec.action + ' the run ' + object.spec.runRef.name +
      '. Ask an administrator of ' + request.namespace + ' for ' +
      (variables.verb in ['approve', 'reject'] ? 'the ClusterRole reins-approver, or another role'
      : variables.verb == 'bypassfreeze' ? 'a role' : 'the ClusterRole reins-runner, or another role') +
      ' with the verb "' + variables.verb + '" on pipelineruns.reins.dev'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: reins-run-actions}
spec:
  policyName: reins-run-actions
  validationActions: [Deny]
