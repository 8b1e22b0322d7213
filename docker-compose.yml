# docker compose up                      the demo stream
# SOURCE=bluesky docker compose up       a live stream, in a workspace of that name
# docker compose up --scale worker=3
#
# Live page: http://127.0.0.1:6066    Grafana: http://127.0.0.1:3000
name: moodwire

x-environment: &environment
  MOODWIRE_WORKSPACE: ${MOODWIRE_WORKSPACE:-${SOURCE:-demo}}
  MOODWIRE_KAFKA: kafka:19092
  MOODWIRE_REDIS: redis://redis:6379
  MOODWIRE_STORE: /models

x-moodwire: &moodwire
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }

x-timing: &timing
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 90s

services:
  kafka:
    image: apache/kafka:4.2.2
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *timing
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]

  redis:
    image: redis:8.2.2
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  worker:
    <<: *moodwire
    command: [worker]
    environment:
      <<: *environment
      MOODWIRE_HOST: 0.0.0.0
      MOODWIRE_WATCHES: /config/watches.toml
    # Each worker takes a free port of these, and all serve the same page.
    ports: ["127.0.0.1:6066-6071:6066"]
    # The folder is mounted, since a mounted file misses the edits of most editors.
    volumes: ["models:/models:ro", "./config:/config:ro"]
    stop_grace_period: 20s
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:6066/health')"]

  trainer:
    <<: *moodwire
    build: { context: ., args: { EXTRAS: "[train]" } }
    command: [trainer]
    environment:
      <<: *environment
      MOODWIRE_TRAINER_HOST: 0.0.0.0
    depends_on:
      worker: { condition: service_healthy }
    volumes: ["models:/models", "trainer:/data"]
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:6067/metrics')"]

  feed:
    <<: *moodwire
    command: [feed, "${SOURCE:-demo}"]
    environment:
      <<: *environment
      MOODWIRE_MASTODON_URL:
      MOODWIRE_MASTODON_TOKEN:
      MOODWIRE_MASTODON_TAG:
      MOODWIRE_X_TOKEN:
    volumes: ["feed:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./grafana/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *timing
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:11.6.5
    restart: unless-stopped
    # Anyone on this machine may look. There is no account, and so no default password.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/mood.json
    depends_on:
      prometheus: { condition: service_healthy }
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *timing
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  redis:
  models:
  trainer:
  feed:
  prometheus:
  grafana:
