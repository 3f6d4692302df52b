# yaml-language-server: $schema=../warmgate.schema.json
# Two SGLang replicas, each started with:
#   python -m sglang.launch_server --model-path MODEL --port PORT --enable-cache-report --enable-metrics
# Applications then use http://127.0.0.1:8080/v1 as their base URL, and APP_KEY as their key.
keys: # With keys, Warmgate may keep hot prefixes, and warm a restarted replica with them.
  - {name: app, key_env: APP_KEY}
endpoints:
  - {name: gpu-a, url: "http://127.0.0.1:30000", engine: sglang}
  - {name: gpu-b, url: "http://127.0.0.1:30001", engine: sglang}
routes:
  - model: "*"
    endpoints: [gpu-a, gpu-b]
