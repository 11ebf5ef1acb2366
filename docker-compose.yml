# docs/operations.md says how to use this. It needs REDIS_PASSWORD and POSTGRES_PASSWORD in .env.
name: memewarden

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-memewarden: &memewarden
  <<: *service
  build: .
  init: true
  cap_drop: [ALL]
  stop_grace_period: 45s

x-redis-url: &redis-url redis://:${REDIS_PASSWORD:?put one in .env, from `openssl rand -hex 24`}@redis:6379/0

# A worker gets no .env, no key and no route to the database.
x-worker: &worker
  <<: *memewarden
  command: [memewarden, worker]
  volumes: [models:/models]
  networks: [queue]
  depends_on:
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, memewarden, health, --worker]
    interval: 30s
    timeout: 20s
    # The first start downloads the models.
    start_period: 30m

x-worker-settings: &worker-settings
  MEMEWARDEN_REDIS_URL: *redis-url
  MEMEWARDEN_OCR: ${MEMEWARDEN_OCR:-}
  MEMEWARDEN_CORES: ${MEMEWARDEN_CORES:-}
  MEMEWARDEN_LOG_FORMAT: ${MEMEWARDEN_LOG_FORMAT:-}

services:
  bot:
    <<: *memewarden
    command: [memewarden, bot]
    env_file: .env
    # These override whatever .env says for a bot outside a container.
    environment:
      MEMEWARDEN_REDIS_URL: *redis-url
      MEMEWARDEN_DATABASE_URL: postgresql://memewarden:${POSTGRES_PASSWORD}@postgres/memewarden
      MEMEWARDEN_DATA_DIR: /data
      MEMEWARDEN_KEY_FILE: /key/key
      MEMEWARDEN_CACHE_DIR: /models/prepared
      MEMEWARDEN_CONSOLE_HOST: 0.0.0.0
      MEMEWARDEN_CONSOLE_PORT: 8750
    ports: ["127.0.0.1:8750:8750"]
    # The models are for `check`, `retrain` and `doctor`. The bot itself loads none.
    volumes: [data:/data, key:/key, models:/models]
    networks: [queue, database]
    depends_on:
      redis: {condition: service_healthy}
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, memewarden, health]
      interval: 30s
      timeout: 20s
      start_period: 2m

  worker:
    <<: *worker
    environment:
      <<: *worker-settings
      MEMEWARDEN_DEVICE: cpu

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    environment:
      <<: *worker-settings
      MEMEWARDEN_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  redis:
    <<: *service
    image: redis:7.4
    user: redis
    # Images pass through it unencrypted, so it writes nothing to disk.
    command: [redis-server, --save, "", --appendonly, "no", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    tmpfs: [/data]
    networks: [queue]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  postgres:
    <<: *service
    image: postgres:17
    environment:
      POSTGRES_USER: memewarden
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in .env, from `openssl rand -hex 24`}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      # By TCP, because a first start briefly runs a server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, memewarden]
      interval: 5s
      start_period: 1m

networks:
  queue:
  database: {internal: true}

volumes:
  postgres:
  data:
  key:
  models:
