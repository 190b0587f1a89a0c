# Kafka, the daemon and its monitoring on one machine. See docs/deploy.md.
name: socioscope

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, unlike the default

x-socioscope: &socioscope
  <<: *service
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  init: true
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 30s
  # Everything in secrets.env reaches the daemon, such as SOCIOSCOPE_X__TOKEN.
  env_file: [{path: secrets.env, required: false}]
  depends_on:
    topic: {condition: service_completed_successfully}

x-kafka: &kafka
  <<: *service
  image: apache/kafka:4.3.1

services:
  socioscope:
    <<: *socioscope
    command: [run, "kafka://kafka:19092/posts"]
    environment:
      SOCIOSCOPE_CONFIG: /etc/socioscope/socioscope.toml
      SOCIOSCOPE_TOKEN: ${SOCIOSCOPE_TOKEN:?put a random one in deploy/compose/.env}
    ports: ["127.0.0.1:8750:8750"]
    volumes:
      - ./config:/etc/socioscope:ro
      - state:/var/lib/socioscope

  # Fills the topic from a live source, with --profile relay.
  relay:
    <<: *socioscope
    profiles: [relay]
    command: [relay, "${RELAY_SOURCE:-bluesky}", "kafka://kafka:19092/posts"]
    environment:
      SOCIOSCOPE_CONFIG: /etc/socioscope/socioscope.toml
    healthcheck: {disable: true} # it serves nothing
    volumes:
      - ./config:/etc/socioscope:ro
      - relay:/var/lib/socioscope

  kafka:
    <<: *kafka
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: CONTROLLER://localhost:9093,INSIDE://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # Only whole segments expire, so together these keep a post for the 7 days of keep_texts.
      KAFKA_LOG_RETENTION_HOURS: "156"
      KAFKA_LOG_ROLL_HOURS: "12"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 30s
      timeout: 20s
      start_period: 2m
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  topic:
    <<: *kafka
    restart: "no"
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic posts --partitions 6
    depends_on:
      kafka: {condition: service_healthy}

  prometheus:
    <<: *service
    image: prom/prometheus:v3.15.0
    read_only: true
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=400d
      - --storage.tsdb.retention.size=10GB
      - --web.external-url=http://127.0.0.1:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.34.1
    read_only: true
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://127.0.0.1:9093
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../prometheus:/etc/alertmanager:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *service
    image: grafana/grafana:12.4.4
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a random one in deploy/compose/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/operations.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  alertmanager:
  grafana:
  kafka:
  prometheus:
  relay:
  state:
