apiVersion: holdfast.dev/v1
kind: BackupSchedule
metadata: { name: events, namespace: staging }
spec:
  schedule: "@daily"
  source:
    rabbitmq: { name: events }
---
apiVersion: holdfast.dev/v1
kind: BackupSchedule
metadata: { name: ci, namespace: staging }
spec:
  schedule: "30 1 * * *"
  source:
    teamCity: { name: ci }
  backupRetentionPolicy: { backupRetention: 3 }
