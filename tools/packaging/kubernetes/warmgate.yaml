# yaml-language-server: $schema=../../../config/warmgate.schema.json
listen: 0.0.0.0:8080
admin:
  listen: 0.0.0.0:8081
  token_env: ADMIN_TOKEN
  read_token_env: SCRAPE_TOKEN
workers: 2 # `auto` would count the node's cores.
drain: 60s
journal:
  dir: /var/lib/warmgate/journal
  compress: true
  # retain: 90d
limits:
  max_buffered: 1GiB
# Without this, each pod warms a burst's prefix by itself.
# cluster: {redis: "redis://redis:6379", secret_env: CLUSTER_SECRET}
keys:
  - {name: app, key_env: APP_KEY}
endpoints:
  - {name: engine, url: "http://engines:8000", discover: kubernetes}
routes:
  - {model: "*", endpoints: [engine]}
