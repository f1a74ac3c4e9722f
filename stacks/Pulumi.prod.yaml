# The salt belongs to the sandbox's passphrase, which is public. For a real cluster, delete it and any secrets below.
encryptionsalt: v1:7Pic5+sPUm8=:v1:vFNs24qB3hovXkUm:4T5Dyqa43lGUT0ahkJUyai8u9EBOHQ==
config:
  holdfast:clusters:
    local: {context: sandbox}
  holdfast:policy: {apply: safe}
  pulumi:disable-default-providers: [gcp]
  # Keeps this example from Google itself. Remove it for a real project.
  gcp:universeDomain: holdfast.invalid
  holdfast:secrets:
    teamcityDatabase:
      secure: v1:ro4fUFzPQkHWZDHO:d6mj+m63L/LpRN8kRuHY9XcfjfRLMxNXwNEb+0P7vp+eQ5K7BOHilw==
