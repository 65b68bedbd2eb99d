apiVersion: apps/v1
kind: Deployment
metadata:
  name: sepnet
spec:
  selector:
    matchLabels: { app: sepnet }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app: sepnet }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      # 5 s of draining, then at most 20 s for the requests in flight.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: sepnet
          image: sepnet
          ports:
            - { name: http, containerPort: 8000 }
          env:
            - name: SEPNET_API_KEYS
              valueFrom:
                secretKeyRef: { name: sepnet, key: api-keys, optional: true }
          resources:
            requests: { cpu: "1", memory: 768Mi }
            limits: { cpu: "1", memory: 2Gi }
          startupProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: sepnet-models }
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: sepnet
spec:
  selector: { app: sepnet }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: sepnet
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: sepnet }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
    # A policy with a latency hides overload from the CPU's figure, which stops at 100%. This one
    # does not. It needs an adapter for custom metrics, and without one nothing is scaled down.
    - type: Pods
      pods:
        metric: { name: sepnet_pressure }
        target: { type: AverageValue, averageValue: 700m }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sepnet
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: sepnet }
