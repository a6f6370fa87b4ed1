# A Prefect server on PostgreSQL, a process worker, SeaweedFS and a server of reports, reachable from this machine only.
# No secret has a default: docs/production.md says how to write them to infra/.env.
name: llmevalrec

x-image: &image
  image: llmevalrec
  pull_policy: build
  build:
    context: ..
    dockerfile: infra/Dockerfile
  restart: unless-stopped

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_KEY:?set S3_KEY in infra/.env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set S3_SECRET in infra/.env}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in infra/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=prefect]
      interval: 2s
      retries: 60

  server:
    <<: *image
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD:?}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set PREFECT_PASSWORD in infra/.env}
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      # Without this, the server loses task records when thousands arrive at once.
      PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE: 500
    ports:
      - 127.0.0.1:4200:4200
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port checks keys, so SeaweedFS's other services stay inside its container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none
      -master.volumeSizeLimitMB=256 -volume.max=1000 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *s3-keys
    volumes:
      - s3:/data
    ports:
      - 127.0.0.1:8333:8333
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60

  bucket:
    <<: *image
    restart: "no"
    command: [python, /make_bucket.py]
    environment: &s3-client
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_DEFAULT_REGION: us-east-1
    volumes:
      - ./make_bucket.py:/make_bucket.py:ro
    depends_on:
      s3: {condition: service_healthy}

  reports:
    <<: *image
    init: true
    command: [llmevalrec, serve, --out, "s3://llmevalrec", --host, 0.0.0.0]
    environment:
      <<: *s3-client
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?}
    ports:
      - 127.0.0.1:4201:4201
    depends_on:
      bucket: {condition: service_completed_successfully}

  worker:
    <<: *image
    init: true
    environment:
      <<: *s3-client
      PREFECT_API_URL: http://server:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?}
      PREFECT_WORKER_QUERY_SECONDS: 2
      LLMEVALREC_REPORT_URL: s3://llmevalrec=http://127.0.0.1:4201
      ANTHROPIC_API_KEY:
    depends_on:
      server: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

volumes:
  postgres:
  s3:
