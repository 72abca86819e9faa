# It has no rights in the cluster. A cloud role for the bucket can be bound to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: classmark
automountServiceAccountToken: false
