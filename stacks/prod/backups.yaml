apiVersion: holdfast.dev/v1
kind: BackupSchedule
metadata: { name: events, namespace: prod }
spec:
  schedule: "15 * * * *"
  startingDeadlineSeconds: 600
  source:
    rabbitmq: { name: events, storage: { size: 1Gi } }
  backupRetentionPolicy: { backupRetention: 24, keepDaily: 7, keepWeekly: 4, keepMonthly: 6 }
  restoreDrill: { schedule: "45 4 * * 0" }
