apiVersion: v1
kind: Namespace
metadata:
  name: prod
---
apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: events
  namespace: prod
  annotations:
    holdfast.dev/disruption-budget: "true"
    holdfast.dev/timeout: 30m
spec:
  replicas: 3
  image: rabbitmq:4.2.5-management
  persistence:
    storage: 20Gi
  resources:
    requests: { cpu: 500m, memory: 2Gi }
    limits: { memory: 2Gi }
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: { app.kubernetes.io/name: events }
  rabbitmq:
    additionalConfig: |
      default_queue_type = quorum
      disk_free_limit.absolute = 2GB
