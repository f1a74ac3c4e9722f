name: broker
description: A broker with a queue, a user, and an application that is given its URL
runtime: { name: nodejs, options: { typescript: false } }
main: index.ts
options: { refresh: always }
