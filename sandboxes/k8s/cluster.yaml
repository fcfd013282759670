# What an empty cluster needs: kubectl apply -f sandboxes/k8s/cluster.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: mlebench
  labels:
    # Each pod's init container needs NET_ADMIN to take its network down. See podSecurity in values.yaml.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mlebench-data
  namespace: mlebench
spec:
  # Add the storageClassName of a file system that many nodes can mount, such as NFS, CephFS or Lustre.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 8Ti
---
# For running Inspect in a pod of this namespace. The agents' pods get no account's token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: inspect
  namespace: mlebench
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: inspect
  namespace: mlebench
rules:
  - apiGroups: [""]
    resources: [pods, pods/exec, secrets] # Helm keeps its records in secrets
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events, persistentvolumeclaims]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: inspect
  namespace: mlebench
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: inspect }
subjects:
  - { kind: ServiceAccount, name: inspect, namespace: mlebench }
