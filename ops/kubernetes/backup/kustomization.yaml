# A daily backup of ../single or ../cluster. It is apart from them so that their Services do not select its pods.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml]
