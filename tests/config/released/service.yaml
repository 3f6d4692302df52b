# Name your engines below, and then run: systemctl enable --now warmgate
# /usr/share/doc/warmgate/config/examples has one for each kind of engine, and one with every key.

# Before other machines may connect, give applications `keys`.
listen: 127.0.0.1:8080
admin:
  listen: 127.0.0.1:8081 # The console and the metrics.
journal:
  dir: /var/lib/warmgate/journal # The service can write nowhere else.
  compress: true
  # retain: 90d

endpoints:
  - name: local
    url: http://127.0.0.1:8000
routes:
  - model: "*"
    endpoints: [local]
