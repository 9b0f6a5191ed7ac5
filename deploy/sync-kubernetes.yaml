# Runs 'berth sync kubernetes' in the cluster that it keeps in step. docs/operators/kubernetes.md says how to set it up.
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
  - apiGroups: [""]
    resources: [namespaces, resourcequotas]
    verbs: [list, watch]
  # Only a connected cluster needs this rule, to follow who is in each namespace.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  # This binding has the list that admission-policy.yaml reads.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [berth]
    verbs: [get, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [berth]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kueue-manager-config]
    verbs: [get]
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
# For pods that borrow lent nodes. Any ordinary pod goes before them, and may preempt them.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: berth-borrower}
value: -1000
preemptionPolicy: Never
description: Runs on nodes that Berth lends, and gives them up when their holder needs them.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: berth-sync, namespace: berth}
data:
  BERTH_URL: http://berth.berth.svc:8470
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: berth-sync, namespace: berth}
spec:
  replicas: 1
  strategy: {type: Recreate}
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
          args: [sync, kubernetes]
          envFrom:
            - configMapRef: {name: berth-sync}
          env:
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
