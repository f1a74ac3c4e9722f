apiVersion: rabbitmq.com/v1beta1
kind: Vhost
metadata: { name: shop, namespace: prod }
spec:
  name: shop
  defaultQueueType: quorum
  rabbitmqClusterReference: { name: events }
---
# Its login is in the Secret shop-user-credentials.
apiVersion: rabbitmq.com/v1beta1
kind: User
metadata: { name: shop, namespace: prod }
spec:
  rabbitmqClusterReference: { name: events }
---
apiVersion: rabbitmq.com/v1beta1
kind: Permission
metadata: { name: shop, namespace: prod }
spec:
  vhost: shop
  userReference: { name: shop }
  permissions: { write: ".*", read: ".*" }
  rabbitmqClusterReference: { name: events }
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata: { name: orders, namespace: prod }
spec:
  name: orders
  vhost: shop
  rabbitmqClusterReference: { name: events }
