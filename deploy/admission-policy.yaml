# Lets only a reservation's namespaces tolerate its taints or name its nodes. It needs Kubernetes 1.30 and the namespace berth.
# First exempt each namespace whose DaemonSets or agents must run on every node:
#   kubectl label namespace gpu-operator berth/exempt=true
---
# 'berth sync kubernetes' fills this in: for each zone, a line for each reservation, and one for the nodes that take no pods.
apiVersion: v1
kind: ConfigMap
metadata: {name: berth-access, namespace: berth}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: berth}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
        - {key: berth/exempt, operator: NotIn, values: ["true"]}
  matchConditions:
    - name: not-a-static-pod
      expression: "!('system:nodes' in request.userInfo.?groups.orValue([]))"
    # A pod that outlasts its reservation must still be able to lose its finalizers.
    - name: new-or-with-new-tolerations
      expression: oldObject == null || object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
  variables:
    - name: tolerations
      expression: object.spec.?tolerations.orValue([]).filter(t, t.?effect.orValue('') in ['', 'NoSchedule'])
    - name: projects
      expression: variables.tolerations.filter(t, t.?key.orValue('') == 'cloud.google.com/reservation-project')
    - name: names
      expression: variables.tolerations.filter(t, t.?key.orValue('') == 'cloud.google.com/reservation-name')
    - name: lines
      expression: >-
        has(params.data) ? params.data.map(zone, params.data[zone]).join('').replace('\n', ' \n').split('\n') : []
    - name: us
      expression: "' namespace=' + request.namespace + ' '"
    - name: ours
      expression: variables.lines.filter(line, line.contains(variables.us))
  validations:
    - expression: variables.tolerations.all(t, t.?key.orValue('') != '' && !t.key.startsWith('berth/'))
      message: Only a namespace with the label berth/exempt=true may tolerate every taint, or those that start with berth/.
      reason: Forbidden
    # A reserved node has both taints, so a toleration of the name alone opens none. One with Exists has no value, and matches no line.
    - expression: >-
        variables.projects.all(p,
          variables.ours.exists(line, line.startsWith('reservation=' + p.?value.orValue('') + '/')) &&
          variables.names.all(n,
            variables.ours.exists(line, line.startsWith('reservation=' + p.value + '/' + n.?value.orValue('') + ' '))))
      messageExpression: >-
        'Namespace ' + request.namespace + ' may tolerate only the reservations of its own project and those shared with it, each by name.'
      reason: Forbidden
    - expression: >-
        oldObject != null || object.spec.?nodeName.orValue('') == '' ||
        variables.lines.all(line, !line.contains(' node=' + object.spec.nodeName + ' ') || line.contains(variables.us))
      messageExpression: "'Berth holds node ' + object.spec.nodeName + ', and namespace ' + request.namespace + ' may not name it.'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: berth}
spec:
  policyName: berth
  validationActions: [Deny]
  # With Deny, the loss of the ConfigMap would stop every new pod in the cluster.
  paramRef: {name: berth-access, namespace: berth, parameterNotFoundAction: Allow}
