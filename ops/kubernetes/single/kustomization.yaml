# One daemon on a volume of its own. docs/install.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, statefulset.yaml]
labels:
  - pairs: {app.kubernetes.io/name: promptd}
    includeSelectors: true
