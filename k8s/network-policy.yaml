apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: classmark
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: classmark
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              classmark-client: "true"
      ports:
        - {port: 8000, protocol: TCP}
  # DNS, PostgreSQL and the bucket. An overlay that knows their addresses can narrow this.
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5432, protocol: TCP}
        - {port: 443, protocol: TCP}
