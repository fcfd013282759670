{{- /* Only some network plugins obey this, and none says so: hence the pod's init container. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Values.name }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  policyTypes: [Ingress{{ if not .Values.network }}, Egress{{ end }}]
