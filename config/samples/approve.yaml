# Approves the step that web-1 of approvals.yaml waits at. There is no approving ahead, so create it once the run waits:
#   kubectl create -f config/samples/approve.yaml --as alice --as-group qa
apiVersion: reins.dev/v1beta1
kind: RunAction
metadata: {name: web-1-signoff, namespace: approvals}
spec:
  runRef: {name: web-1}
  action: Approve
  target: dev/signoff
  reason: Checked the basket and the checkout
  inputs: {ticket: QA-17}
  by: {user: alice, groups: [qa]} # must be the caller, as `kubectl auth whoami` shows
