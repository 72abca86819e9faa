# One machine: the service, PostgreSQL, Prometheus and Grafana. docs/deployment.md makes the secrets.
name: classmark

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  classmark:
    <<: *confined
    build:
      context: .
      args:
        NON_COMMERCIAL_MODELS: ${NON_COMMERCIAL_MODELS:-true}
    environment:
      CLASSMARK_DATABASE: postgresql://classmark@postgres/classmark
      # Outside the address, a password needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
      CLASSMARK_PREDICT_KEYS: ${CLASSMARK_PREDICT_KEYS:?Set it in .env}
      CLASSMARK_FEEDBACK_KEYS: ${CLASSMARK_FEEDBACK_KEYS:?Set it in .env}
      CLASSMARK_ADMIN_KEYS: ${CLASSMARK_ADMIN_KEYS:-}
    ports: ["127.0.0.1:8000:8000"]
    read_only: true
    tmpfs: [/tmp]
    volumes: ["models:/var/lib/classmark"]
    stop_grace_period: 70s
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: classmark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["feedback:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first sets up the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, classmark]
      interval: 2s
      retries: 30

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./monitoring/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./monitoring/grafana/dashboards:/var/lib/grafana/dashboards:ro

volumes:
  models:
  feedback:
  metrics:
