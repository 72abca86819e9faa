apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: classmark
    includeSelectors: true
resources:
  - service-account.yaml
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
  - network-policy.yaml
  - retraining.yaml
# Settings that are no secret. A change to them rolls the pods.
configMapGenerator:
  - name: classmark
    literals:
      - CLASSMARK_POLL_SECONDS=5
images:
  - name: classmark
    newTag: 0.1.0
  - name: classmark-serving
    newTag: 0.1.0
