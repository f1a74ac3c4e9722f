apiVersion: v1
kind: Namespace
metadata:
  name: staging
  annotations:
    holdfast.dev/placement: purpose=staging
---
apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: events
  namespace: staging
spec:
  image: rabbitmq:4.2.5-management
  delayStartSeconds: 0
  persistence:
    storage: 2Gi
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 512Mi }
  rabbitmq:
    additionalPlugins: [rabbitmq_stream]
