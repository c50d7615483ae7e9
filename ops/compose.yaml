# One daemon with NATS, Prometheus and Grafana. docs/install.md has the steps.
# Nothing here is encrypted and NATS takes no password, so every port is published on loopback only.
name: promptd

x-promptd: &promptd
  image: promptd:0.1.0
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  promptd:
    <<: *promptd
    build: {context: .., dockerfile: ops/Dockerfile}
    restart: unless-stopped
    stop_grace_period: 15s
    environment:
      PROMPTD_NATS: nats://nats:4222
    ports: ["127.0.0.1:7420:7420"]
    volumes: ["data:/var/lib/promptd"]
    depends_on: [nats]
    healthcheck:
      test: [CMD, promptd, status]
      interval: 10s
      start_period: 5m

  nats:
    image: nats:2.10.27
    command: [--jetstream, --store_dir, /data]
    restart: unless-stopped
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]

  # Gives Prometheus its files, and at the first start a token that can only read metrics.
  prometheus-setup:
    <<: *promptd
    pull_policy: never
    # To read the daemon's admin token, and hand the new one to Prometheus's user.
    user: root
    cap_add: [CHOWN, DAC_OVERRIDE]
    entrypoint: [sh, -euc]
    command:
      - |
        cp /source/prometheus.yml /source/alerts.yml /config/
        chmod 644 /config/prometheus.yml /config/alerts.yml
        echo '- targets: ["promptd:7420"]' >/config/targets.yml
        if [ ! -s /config/promptd.token ]; then
          umask 077
          export PROMPTD_TOKEN="$$(cat /var/lib/promptd/admin.token)"
          promptd token create prometheus --permission metrics:read --names '**' >/config/promptd.token
          chown 65534 /config/promptd.token
        fi
    environment:
      PROMPTD_URL: http://promptd:7420
    volumes: ["./prometheus:/source:ro", "prometheus-config:/config", "data:/var/lib/promptd:ro"]
    depends_on:
      promptd: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/config/prometheus.yml, --storage.tsdb.path=/prometheus]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["prometheus-config:/config:ro", "prometheus:/prometheus"]
    depends_on:
      prometheus-setup: {condition: service_completed_successfully}

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the user admin in Grafana}
      PROMETHEUS_URL: http://prometheus:9090
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

volumes:
  data:
  nats:
  prometheus-config:
  prometheus:
  grafana:
