# It goes to every cluster with this label in stacks/Pulumi.staging.yaml, and to local first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: staging
  annotations:
    holdfast.dev/placement: purpose=staging
    holdfast.dev/stages: local
    holdfast.dev/overrides: |
      local: { data: { logLevel: debug } }
data:
  broker: events.staging.svc
  logLevel: info
