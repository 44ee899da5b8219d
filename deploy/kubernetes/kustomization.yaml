# Two TaskFlows in front of two eddypools. docs/deploying.md says what to provide and to change.
#
# The tests check these files against the Kubernetes API's types and check their arithmetic.
# They have not been applied to a cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [eddypool.yaml, taskflow.yaml]
configMapGenerator:
  - name: eddypool
    files: [eddypool.ini]
