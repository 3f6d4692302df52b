# Anthropic, on the account of ANTHROPIC_API_KEY.
# Applications use http://127.0.0.1:8080 as their base URL, and APP_KEY as their key. They must end
# the shared part of a prompt with cache_control, unless the route has `mark: true`.
keys:
  - {name: app, key_env: APP_KEY}
endpoints:
  - name: anthropic
    url: https://api.anthropic.com
    engine: anthropic
    api_key_env: ANTHROPIC_API_KEY
    # With your own prices for a million tokens, the console and reports estimate dollars too.
    # prices:
    #   "claude-*": {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
routes:
  - model: "claude-*"
    endpoints: [anthropic]
    # prewarm: {mark: true}
