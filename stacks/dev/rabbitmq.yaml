apiVersion: v1
kind: Namespace
metadata:
  name: dev
---
apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: events
  namespace: dev
spec:
  replicas: 3
  image: rabbitmq:4.2.5-management
  delayStartSeconds: 0
  persistence:
    storage: 1Gi
  resources:
    requests: { cpu: 50m, memory: 512Mi }
    limits: { memory: 512Mi }
