apiVersion: apps/v1
kind: Deployment
metadata:
  name: warmpool
  labels:
    app.kubernetes.io/name: warmpool
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: warmpool
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: warmpool
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: warmpool
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway # One node is enough to run.
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: warmpool
              app.kubernetes.io/component: controller
          matchLabelKeys: [pod-template-hash]
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: ghcr.io/warmpool/warmpool:dev
          args:
            - controller
            - --leader-elect
            - --launcher-image=$(LAUNCHER_IMAGE)
          env:
            - name: LAUNCHER_IMAGE
              value: ghcr.io/warmpool/warmpool-launcher:dev
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          # The controller waits up to 20 s for its CRD before it listens.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: throttling would slow a burst of admissions.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warmpool
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: warmpool
      app.kubernetes.io/component: controller
