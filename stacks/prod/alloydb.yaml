# In the sandbox these go to a fake of AlloyDB's API. For Google, change the project, the network and the password.
apiVersion: alloydb.cnrm.cloud.google.com/v1beta1
kind: AlloyDBCluster
metadata: { name: ci, namespace: prod }
spec:
  projectRef: { external: holdfast-example }
  location: europe-west1
  networkConfig:
    networkRef: { external: projects/holdfast-example/global/networks/default }
  databaseVersion: POSTGRES_16
  continuousBackupConfig: { recoveryWindowDays: 14 }
---
apiVersion: alloydb.cnrm.cloud.google.com/v1beta1
kind: AlloyDBInstance
metadata: { name: ci-primary, namespace: prod }
spec:
  clusterRef: { name: ci }
  instanceTypeRef: { name: ci }
  machineConfig: { cpuCount: 2 }
---
apiVersion: v1
kind: Secret
metadata:
  name: teamcity-password
  namespace: prod
  annotations:
    holdfast.dev/from-config: password=teamcityDatabase
---
apiVersion: alloydb.cnrm.cloud.google.com/v1beta1
kind: AlloyDBUser
metadata: { name: teamcity, namespace: prod }
spec:
  clusterRef: { name: ci }
  userType: ALLOYDB_BUILT_IN
  databaseRoles: [alloydbsuperuser]
  password:
    valueFrom:
      secretKeyRef: { name: teamcity-password, key: password }
---
# On GKE, replace this Secret and the schedule's last two fields with `serviceAccount`.
apiVersion: v1
kind: Secret
metadata: { name: sandbox-google, namespace: prod }
stringData: { token: any-token-will-do }
---
apiVersion: holdfast.dev/v1
kind: BackupSchedule
metadata: { name: database, namespace: prod }
spec:
  schedule: "0 3 * * *"
  backupRetentionPolicy: { keepDaily: 7, keepMonthly: 6 }
  source:
    alloydb:
      name: ci
      credentialsSecret: sandbox-google
      endpoint: http://10.244.0.1:8700/v1beta/
