config:
  holdfast:clusters:
    local: {context: sandbox}
  holdfast:policy: {apply: safe}
