---
# What provisioning needs beyond deploy/rbac.yml. Without provision_drain: kubectl, the first two rules are enough.
#   kubectl apply -f deploy/rbac.yml -f deploy/provision-rbac.yml
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: accel-fleet-provision
    rules:
      - apiGroups: [""]
        resources: [pods]
        verbs: [get, list]
      - apiGroups: [resource.k8s.io]
        resources: [resourceclaims]
        verbs: [get]
      - apiGroups: [""]
        resources: [pods/eviction]
        verbs: [create]
      - apiGroups: [apps]
        resources: [daemonsets]
        verbs: [get]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: accel-fleet-provision
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: accel-fleet-provision
    subjects:
      - kind: ServiceAccount
        name: accel-fleet
        namespace: kube-system
