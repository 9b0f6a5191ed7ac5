# The server, as three replicas on PostgreSQL. docs/operators/kubernetes.md says how to set it up.
apiVersion: apps/v1
kind: Deployment
metadata: {name: berth, namespace: berth}
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: berth}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth}
    spec:
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: berth}
      containers:
        - name: berth
          image: berth:local
          args: [serve, "--listen=:8470", --allow-plain-http, --data=/var/lib/berth, --db=$(DB)]
          env:
            - name: DB
              valueFrom:
                secretKeyRef: {name: berth, key: db}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: berth, key: db-password}
            - name: BERTH_OPERATOR_TOKEN
              valueFrom:
                secretKeyRef: {name: berth, key: operator-token}
          ports:
            - {name: http, containerPort: 8470}
          # /healthz fails while the database is away, which a restart would not mend, so it is no liveness probe.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: scratch, mountPath: /var/lib/berth}
      volumes:
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: berth, namespace: berth}
spec:
  selector: {app.kubernetes.io/name: berth}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: berth, namespace: berth}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: berth}
