name: consumer
description: An application that takes its broker from another stack
runtime: { name: nodejs, options: { typescript: false } }
main: index.ts
options: { refresh: always }
