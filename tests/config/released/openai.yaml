# OpenAI, on the account of OPENAI_API_KEY.
# Applications use http://127.0.0.1:8080/v1 as their base URL, and APP_KEY as their key.
keys:
  - {name: app, key_env: APP_KEY}
endpoints:
  - name: openai
    url: https://api.openai.com
    engine: openai
    api_key_env: OPENAI_API_KEY
    ask_usage: true
    # With your own prices for a million tokens, the console and reports estimate dollars too.
    # prices:
    #   "gpt-*": {input: 2, output: 8, cache_read: 0.5}
routes:
  - model: "*"
    endpoints: [openai]
