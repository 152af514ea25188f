# The whole system on one machine, published on loopback alone: see docs/how-to/deploy.md.
name: flowdrop

x-flowdrop: &flowdrop
  build: .
  init: true # so that a stop is heard also while it is still starting
  restart: unless-stopped
  depends_on:
    namespace: {condition: service_completed_successfully}
    temporal: {condition: service_healthy}
    jaeger: {condition: service_started}

x-settings: &settings
  TEMPORAL_ADDRESS: temporal:7233
  FLOWDROP_BLOB_STORE: /data/blobs
  FLOWDROP_CALLBACK_SECRET: ${FLOWDROP_CALLBACK_SECRET:-change-this-callback-secret}
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  OTEL_METRICS_EXPORTER: none # Jaeger takes traces only

x-probe: &probe
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  api:
    <<: *flowdrop
    command: [serve, --no-worker, --host, 0.0.0.0, --port, "8000", --workflows, /data/workflows]
    environment:
      <<: *settings
      OTEL_SERVICE_NAME: flowdrop-api
      FLOWDROP_TOKENS: >-
        {"${ADMIN_TOKEN:-change-this-token}":
        {"name": "admin", "roles": ["viewer", "operator", "author", "approver"]}}
      FLOWDROP_PUBLIC_URL: ${FLOWDROP_PUBLIC_URL:-http://localhost:8000}
      FLOWDROP_UI_URL: http://localhost:8233
      FLOWDROP_TRACE_URL: http://localhost:16686/trace/
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - blobs:/data/blobs
      - ${WORKFLOWS:-workflows}:/data/workflows
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/api/flowdrop/health")
    stop_grace_period: 30s

  worker: # docker compose up --detach --scale worker=3
    <<: *flowdrop
    command: [worker, --health-port, "8001"]
    environment:
      <<: *settings
      OTEL_SERVICE_NAME: flowdrop-worker
      FLOWDROP_TRUSTED_HOSTS: ${FLOWDROP_TRUSTED_HOSTS:-}
    volumes: ["blobs:/data/blobs"]
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8001")
    # It exits as soon as its jobs in flight have finished, and by default a job may take an hour.
    stop_grace_period: 61m

  postgres:
    image: &postgres postgres:16.11-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}
    volumes:
      - postgres:/var/lib/postgresql/data
      - &socket postgres-socket:/var/run/postgresql
    healthcheck:
      <<: *probe
      # Over TCP, since the server that sets up a new volume answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]

  password: # sets it on each start, and exits. The image itself does so only for a new volume
    image: *postgres
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      POSTGRES_PASSWORD: *password
    volumes: [*socket] # on which the server asks for no password
    entrypoint: [sh, -euc]
    command:
      - |
        psql --username temporal --set ON_ERROR_STOP=1 <<'SQL'
        \getenv password POSTGRES_PASSWORD
        ALTER ROLE temporal PASSWORD :'password';
        SQL

  schema: # creates or upgrades Temporal's tables, and exits
    image: &tools temporalio/admin-tools:1.31.0
    depends_on:
      password: {condition: service_completed_successfully}
    environment:
      PGPASSWORD: *password
    entrypoint: [sh, -euc]
    command:
      - |
        prepare() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      # The driver reads this one. Temporal's POSTGRES_PWD garbles a space, a quote or a backslash.
      PGPASSWORD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/tuning.yaml
    configs: [{source: tuning, target: /etc/temporal/tuning.yaml}]
    ports: ["127.0.0.1:7233:7233"]
    healthcheck:
      <<: *probe
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  namespace: # creates the namespace and the search attribute for labels, and exits
    image: *tools
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -euc]
    command:
      - |
        for attempt in $$(seq 30); do
          temporal operator namespace describe --namespace default &&
            temporal operator search-attribute create --namespace default \
              --name FlowDropLabels --type KeywordList && exit
          temporal operator namespace create --namespace default --retention 720h || sleep 2
        done
        exit 1

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]

  jaeger: # keeps traces in memory
    image: jaegertracing/jaeger:2.15.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:13133/status"]

configs:
  tuning: # as for the embedded server: without it, a run makes some ten steps a second
    content: |
      history.transferProcessorMaxPollRPS: [{value: 1000}]
      system.enableActivityEagerExecution: [{value: true}]
      history.transferProcessorUpdateAckInterval: [{value: 2}] # seconds; an erase waits for it

volumes:
  blobs:
  postgres:
  postgres-socket:
  workflows:
