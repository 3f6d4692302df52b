# Two vLLM replicas, each started with:
#   vllm serve MODEL --port PORT --enable-prompt-tokens-details
# Applications then use http://127.0.0.1:8080/v1 as their base URL, and APP_KEY as their key.
keys: # With keys, Warmgate may keep hot prefixes, and warm a restarted replica with them.
  - {name: app, key_env: APP_KEY}
endpoints:
  - {name: gpu-a, url: "http://127.0.0.1:8000", engine: vllm, ask_usage: true}
  - {name: gpu-b, url: "http://127.0.0.1:8001", engine: vllm, ask_usage: true}
routes:
  - model: "*"
    endpoints: [gpu-a, gpu-b]
