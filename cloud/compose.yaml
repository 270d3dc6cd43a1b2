# In this folder: echo HOLDFAST_PUBLIC_URL=mqtts://ingest.example.com:8883 >> .env && docker compose up --build --wait
name: holdfast

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges"]
  logging: { driver: local }

x-image: &image
  build: { context: .., dockerfile: cloud/Dockerfile }
  read_only: true
  cap_drop: [ALL]

services:
  cloud:
    <<: [*service, *image]
    # Further settings of `holdfast-cloud serve` go there too.
    env_file: .env
    environment:
      HOLDFAST_PUBLIC_URL: ${HOLDFAST_PUBLIC_URL:?put the address that gateways will use in cloud/.env, as mqtts://HOST:8883}
      DATABASE_URL_FILE: /secrets/postgres/url
      REDIS_URL_FILE: /secrets/redis/url
    ports: ["8883:8883", "8443:8443"]
    networks: [default, storage]
    volumes: ["postgres-secrets:/secrets/postgres:ro", "redis-secrets:/secrets/redis:ro"]
    # A descriptor for each gateway.
    ulimits: { nofile: 65536 }
    stop_grace_period: 40s
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }

  postgres:
    <<: *service
    image: postgres:17-bookworm
    environment:
      POSTGRES_USER: holdfast
      POSTGRES_DB: holdfast
      POSTGRES_PASSWORD_FILE: /secrets/postgres/password
      POSTGRES_INITDB_ARGS: --data-checksums
    networks: [storage]
    volumes: ["postgres-data:/var/lib/postgresql/data", "postgres-secrets:/secrets/postgres:ro"]
    shm_size: 256m
    stop_grace_period: 2m
    healthcheck:
      # Over TCP: the temporary server of the first start answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=holdfast]
      interval: 5s
      start_period: 5m
    depends_on:
      secrets: { condition: service_completed_successfully }

  redis:
    <<: *service
    image: redis:7-bookworm
    # A cache that is refilled from PostgreSQL, so it keeps nothing on disk.
    command: [redis-server, /secrets/redis/redis.conf, --save, ""]
    networks: [storage]
    volumes: ["redis-secrets:/secrets/redis:ro"]
    tmpfs: [/data]
    depends_on:
      secrets: { condition: service_completed_successfully }

  secrets:
    <<: *image
    entrypoint: [node, /app/cloud/container/create-secrets.js]
    # A new volume belongs to root.
    user: "0:0"
    network_mode: none
    volumes: ["postgres-secrets:/secrets/postgres", "redis-secrets:/secrets/redis"]

networks:
  storage: { internal: true }

volumes:
  postgres-data:
  postgres-secrets:
  redis-secrets:
