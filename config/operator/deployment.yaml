apiVersion: apps/v1
kind: Deployment
metadata: {name: reins}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      serviceAccountName: reins
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app.kubernetes.io/name: reins}}
      containers:
      - name: operator
        image: reins:0.1.0
        imagePullPolicy: IfNotPresent
        args:
        - operator
        - --leader-elect
        - --lease=reins
        - --metrics-address=[::]:8080
        - --webhook-address=[::]:9292
        - --cache-dir=/tmp/cache
        - --cache-size=1024
        - --keep-finished=5000
        - --log-format=json
        - --log-level=info
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: webhooks, containerPort: 9292}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 5
        lifecycle:
          # Webhooks still arrive until the nodes have seen that the pod is going.
          preStop: {sleep: {seconds: 2}}
        resources:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: reins}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: reins}}
