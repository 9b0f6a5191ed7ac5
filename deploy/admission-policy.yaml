# Lets only a reservation's namespaces tolerate its taints or name its nodes, keeps borrowers to lent nodes, and keeps
# the tenants of a shared node to their slices. It needs Kubernetes 1.30 and the namespace berth.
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
    - name: terms
      expression: object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
    - name: lentTerms
      expression: >-
        variables.terms.filter(t, t.?matchExpressions.orValue([]).exists(e, e.key == 'berth/lent' && e.operator in ['Exists', 'In']))
    - name: selectsLent
      expression: "'berth/lent' in object.spec.?nodeSelector.orValue({})"
    - name: borrows
      expression: variables.selectsLent || size(variables.lentTerms) > 0
    - name: sharesANode
      expression: variables.tolerations.exists(t, t.?key.orValue('') == 'berth/shared')
    - name: limits
      expression: (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?resources.?limits.orValue({}))
  validations:
    - expression: variables.tolerations.all(t, t.?key.orValue('') != '' && (t.key == 'berth/shared' || !t.key.startsWith('berth/')))
      message: Only a namespace with the label berth/exempt=true may tolerate every taint, or those that start with berth/.
      reason: Forbidden
    # A reserved node has both taints, so a toleration of the name alone opens none. One with Exists has no value, and matches no line.
    - expression: >-
        variables.borrows || variables.projects.all(p,
          variables.ours.exists(line, line.startsWith('reservation=' + p.?value.orValue('') + '/')) &&
          variables.names.all(n,
            variables.ours.exists(line, line.startsWith('reservation=' + p.value + '/' + n.?value.orValue('') + ' '))))
      messageExpression: >-
        'Namespace ' + request.namespace + ' may tolerate only the reservations of its own project and those shared with it, each by name.'
      reason: Forbidden
    - expression: >-
        !variables.borrows || variables.selectsLent ||
        variables.terms.all(t, t.?matchExpressions.orValue([]).exists(e,
          e.key == 'berth/lent' && e.operator in ['Exists', 'In'] ||
          e.key == 'cloud.google.com/reservation-name' && e.operator == 'DoesNotExist'))
      message: Each term of a borrower's node affinity must want the label berth/lent, or no label cloud.google.com/reservation-name.
      reason: Forbidden
    - expression: "!variables.borrows || object.spec.?priority.orValue(0) < 0"
      message: A pod that borrows lent nodes must have a priority below zero, as the class berth-borrower gives it.
      reason: Forbidden
    - expression: >-
        variables.limits.all(l, l.all(name,
          !name.startsWith('slice.berth/') || variables.ours.exists(line, line.startsWith('slices=' + name + ' '))))
      messageExpression: "'Namespace ' + request.namespace + ' may ask only for the slices of its own project and those shared with it.'"
      reason: Forbidden
    # Every container's GPUs count against one share, which only that reservation's carriers offer.
    - expression: >-
        !variables.sharesANode || variables.limits.exists(first, first.exists(share,
          share.startsWith('slice.berth/') && first[share] != '0' &&
          variables.limits.all(l, l[?share].orValue('0') == l[?'nvidia.com/gpu'].orValue('0'))))
      messageExpression: >-
        'A pod that tolerates berth/shared must ask for GPUs, and in each container for as many of its reservation\'s share. Namespace ' +
        request.namespace + ' has: ' +
        variables.ours.filter(line, line.startsWith('slices=')).map(line, line.split(' ')[0].substring(7)).join(', ')
      message: A pod that tolerates berth/shared must ask for GPUs, and in each container for as many of its reservation's share.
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
