---
# What burn-in needs beyond deploy/rbac.yml: it reads pods and their claims, to refuse a node whose cards are allocated.
#   kubectl apply -f deploy/rbac.yml -f deploy/burnin-rbac.yml
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: accel-fleet-burnin
    rules:
      - apiGroups: [""]
        resources: [pods]
        verbs: [list]
      - apiGroups: [resource.k8s.io]
        resources: [resourceclaims]
        verbs: [get]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: accel-fleet-burnin
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: accel-fleet-burnin
    subjects:
      - kind: ServiceAccount
        name: accel-fleet
        namespace: kube-system
