# The salt belongs to the sandbox's passphrase, which is public. For a real cluster, delete it and any secrets below.
encryptionsalt: v1:7Pic5+sPUm8=:v1:vFNs24qB3hovXkUm:4T5Dyqa43lGUT0ahkJUyai8u9EBOHQ==
config:
  holdfast:clusters:
    local: {context: sandbox, labels: {purpose: staging}}
  holdfast:policy: {apply: safe}
