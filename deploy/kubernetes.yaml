# Replicas behind one address. Push the image to your registry and put its name below.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: levy
spec:
  replicas: 3
  selector:
    matchLabels: {app: levy}
  template:
    metadata:
      labels: {app: levy}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      automountServiceAccountToken: false
      # The pause before stopping, plus LEVY_GRACE_SECONDS, plus a margin.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: levy-api:0.4.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: LEVY_WORKERS, value: "1"}
            - name: LEVY_API_KEY
              valueFrom:
                secretKeyRef: {name: levy, key: api-key, optional: true}
          resources:
            # What one worker can take at the default limits. Asking for less invites eviction under load.
            requests: {cpu: "1", memory: 3Gi}
            limits: {memory: 3Gi}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Gives the service time to stop sending new requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: levy
spec:
  selector: {app: levy}
  ports:
    - {name: http, port: 80, targetPort: http}
