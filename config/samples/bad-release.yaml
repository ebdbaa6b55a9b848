# Apply after quickstart.yaml. No image has this tag, so the run fails in dev and rolls back, and prod is never touched.
apiVersion: reins.dev/v1beta1
kind: PipelineRun
metadata: {name: web-2, namespace: shop}
spec:
  pipelineRef: {name: web}
  inputs: {tag: no-such-tag}
