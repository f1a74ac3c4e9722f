config:
  holdfast:clusters:
    local: {context: sandbox}
  holdfast:policy: {apply: safe}
encryptionsalt: v1:7Pic5+sPUm8=:v1:vFNs24qB3hovXkUm:4T5Dyqa43lGUT0ahkJUyai8u9EBOHQ==
