# Needs .env and a certificate in tls/: see docs/deploying.md.
name: signoff

x-signoff: &signoff
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  env_file: .env
  environment:
    SIGNOFF_PUBLIC_URL: ${SIGNOFF_PUBLIC_URL:?Set it in .env}
    SIGNOFF_DATABASE_URL: postgresql://signoff:${POSTGRES_PASSWORD:?Set it in .env}@postgres/signoff
    SIGNOFF_BROKER_URL: redis://redis/0
    SIGNOFF_TRUSTED_PROXIES: &subnet 172.29.83.0/24
  volumes: [keys:/data]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_started }

services:
  migrate:
    <<: *signoff
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *signoff
    command: [web, --host, 0.0.0.0]
    deploy: { replicas: 2 }
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *signoff
    command: [worker]

  scheduler:
    <<: *signoff
    command: [scheduler]

  slack-socket:
    <<: *signoff
    command: [slack-socket]
    profiles: [slack]

  nginx:
    image: nginx:stable
    restart: unless-stopped
    ports: ["443:443"]
    volumes: [./nginx.conf:/etc/nginx/nginx.conf:ro, ./tls:/etc/nginx/tls:ro]
    depends_on:
      # nginx looks the web processes up only when it starts.
      web: { condition: service_healthy, restart: true }

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=200]
    restart: unless-stopped
    environment:
      POSTGRES_USER: signoff
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, signoff]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    # Whatever is due is a row in the database, so the broker need keep nothing.
    command: [redis-server, --save, ""]
    restart: unless-stopped

networks:
  default:
    ipam: { config: [subnet: *subnet] }

volumes:
  keys:
  database:
