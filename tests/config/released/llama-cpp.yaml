# One llama.cpp server, started with:
#   llama-server -m MODEL.gguf --port 8000 -np 8 --no-kv-unified --slot-save-path DIR
# Applications then use http://127.0.0.1:8080/v1 as their base URL.
endpoints:
  - name: local
    url: http://127.0.0.1:8000
routes:
  - model: "*"
    endpoints: [local]
