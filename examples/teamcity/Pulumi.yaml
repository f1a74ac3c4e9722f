name: teamcity
description: TeamCity on an AlloyDB instance, with a backup schedule
runtime: { name: nodejs, options: { typescript: false } }
main: index.ts
options: { refresh: always }
