# Runs 'berth sync kubernetes' in the cluster that it keeps in step. Set the image, the URL and the zone, and first:
#   kubectl create namespace berth
#   kubectl -n berth create secret generic berth-sync --from-literal=token=AGENT_TOKEN
apiVersion: v1
kind: ServiceAccount
metadata: {name: berth-sync, namespace: berth}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: berth-sync}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Only --clear-after and lending need this rule. The sync cannot delete a pod, and so cannot get round a disruption budget.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [topologies, resourceflavors, clusterqueues]
    verbs: [list, create, patch, delete]
  # Only lending needs this rule, to see a lender's work that Kueue holds back.
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues, workloads]
    verbs: [list]
  # Only slices need this rule, to have a node offer each tenant's share.
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berth-sync}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-sync}
subjects:
  - {kind: ServiceAccount, name: berth-sync, namespace: berth}
---
# The list that admission-policy.yaml reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: berth-sync, namespace: berth}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-access]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: berth-sync, namespace: berth}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-sync}
subjects:
  - {kind: ServiceAccount, name: berth-sync, namespace: berth}
---
# For pods that borrow lent nodes. Any ordinary pod goes before them, and may preempt them.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: berth-borrower}
value: -1000
preemptionPolicy: Never
description: Runs on nodes that Berth lends, and gives them up when their holder needs them.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: berth-sync, namespace: berth}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: berth-sync}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth-sync}
    spec:
      serviceAccountName: berth-sync
      containers:
        - name: sync
          image: berth:local
          args: [sync, kubernetes, --zone=us-central1-a]
          env:
            - {name: BERTH_URL, value: "http://berth.berth.svc:8470"}
            - name: BERTH_TOKEN
              valueFrom:
                secretKeyRef: {name: berth-sync, key: token}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
