# yaml-language-server: $schema=../warmgate.schema.json
# Every key, at its default unless a comment says otherwise. Those that are commented out are off
# by default. docs/configuration.md explains them.
listen: 127.0.0.1:8080
# tls: {cert: chain.pem, key: key.pem, client_ca: clients.pem}
admin:
  listen: 127.0.0.1:8081
  # token_env: ADMIN_TOKEN
  # read_token_env: SCRAPE_TOKEN
  # tokens: [{name: ann, key_file: ann.token, expires: 2028-01-01, read_only: false}]
  # hosts: [warmgate.internal]
  # tls: {cert: admin.pem, key: admin.key}
# cluster: {redis: "rediss://redis.internal:6379", secret_env: CLUSTER_SECRET, password_env: REDIS_PASSWORD,
#           ca: private-ca.pem, cert: gateway.pem, key: gateway.key}
# tracing: {url: "https://otel.internal:4318", sample: 0.1, service_name: warmgate,
#           headers_env: OTEL_EXPORTER_OTLP_HEADERS, ca: private-ca.pem}
# resolvers: [10.0.0.2]
workers: auto
watch: true
drain: 60s
keepalive: 45s
journal:
  dir: journal
  sync: durable
  rotate: 256MiB
  compress: false
  # retain: 90d
  retain_owners: 90d
limits:
  max_body: 64MiB
  max_buffered: 2GiB
  max_head: 64KiB
  max_connections: 16384
  max_streams: 256
  sender_timeout: 60s
  reader_timeout: 60s
allow_anonymous: false
# cors: {origins: ["https://chat.example"]}
# keys:
#   - {name: batch, key_env: BATCH_KEY, models: ["llama-*"], max_in_flight: 64, requests_per_second: 50,
#      priority: -1, max_wait: 10m, weight: 1, tokens_per_minute: 200000, budget: {usd: 500, per: month},
#      expires: 2028-01-01, previous: {sha256: HEX, expires: 2027-03-01}}
# jwt: {issuer: "https://id.example", audience: warmgate, key_claim: team, algorithms: [RS256, ES256],
#       jwks_url: "https://id.example/keys", ca: private-ca.pem}

# A top-level key that starts with x- is a home for anchors.
x-engine: &engine
  engine: auto
  role: both
  bootstrap_port: 8998
  # kv_events: {port: 5557, replay_port: 5558}
  max_in_flight: 256
  ask_usage: auto
  metered: auto
  forward_credential: auto
  apis: auto
  # paths: ["/v1/my_engine/*"]
  health: {interval: 2s}
  timeouts: {connect: 5s, first_byte: 10m, idle: 5m}

endpoints:
  - <<: *engine
    name: gpu-a
    url: http://127.0.0.1:8000
  - <<: *engine
    name: gpu-b
    url: http://[::1]:8001/v1
    ranks: auto
    fold_system_turns: false
    # discover: dns # With a host name in the URL.
  - name: hosted
    url: https://localhost:9000/team/v4
    # ca: private-ca.pem
    # cert: gateway.pem
    # key: gateway.key
    engine: openai # The default is auto.
    api_key_env: HOSTED_KEY # No default. The variable must be set.
    # api_key_file: hosted.key
    # api_key_header: api-key
    # headers_env: HOSTED_HEADERS
    cache:
      lifetime: 5m
      release_delay: 300ms # The default is 0.
      min_tokens: {"their-*": 2048} # The default is the model's.
      breakpoints: auto
      # tokens: 1000000
    strip_attribution: auto
    prices: # The default is none.
      "their-*": {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75, cache_write_1h: 6,
                  cache_write_12h: 7.5}

routes:
  - model: llama-3-8b
    upstream_model: meta/llama-3 # The default is the client's name.
    endpoints: [gpu-a, gpu-b]
    retries: 1
    fallback: # The default is none.
      - {endpoint: hosted, model: their-name, after: 2s}
    policy: prefix
    prewarm:
      mode: auto
      min_prefix_tokens: 1024
      hold_max: auto
      share: key
      rewarm: 16
      mark: false
      renew: false
    # pinned: [support-prompt.json]
    reply_model: upstream
    translate: auto
    split: {min_tokens: 512}
    # slo: {ttft: 5s}
    sessions: {admission: auto, max_pause: auto}
    queue:
      max_waiting: 4096
      max_wait: 60s
  - model: "*"
    endpoints: [hosted]
