# Three nodes of one registry. They need a NATS cluster, named by PROMPTD_NATS in the secret promptd-settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../single, disruption-budget.yaml]
patches:
  - path: nodes.yaml
  - path: service.yaml
