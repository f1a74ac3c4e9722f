apiVersion: jetbrains.com/v1beta1
kind: TeamCity
metadata:
  name: ci
  namespace: prod
  annotations:
    holdfast.dev/database-instance: ci-primary
    holdfast.dev/database-user: teamcity
spec:
  image: jetbrains/teamcity-server:2025.07.2
  xmxPercentage: 60
  # holdfast makes this Secret.
  databaseSecret: { secret: ci-database }
  startupPropertiesConfig:
    teamcity.startup.maintenance: "false"
  mainNode:
    name: ci-main
    spec:
      requests: { cpu: "1", memory: 4Gi }
      startupProbeSettings: { periodSeconds: 5, failureThreshold: 120 }
      readinessProbeSettings: { periodSeconds: 5 }
  dataDirVolumeClaim:
    name: ci-data
    volumeMount: { name: data, mountPath: /storage }
    spec:
      accessModes: [ReadWriteOnce]
      resources: { requests: { storage: 50Gi } }
  serviceList:
    - name: ci
      spec:
        selector: { app.kubernetes.io/name: ci }
        ports: [{ port: 80, targetPort: 8111 }]
