# GAZESEG_API_KEY=… docker compose up --build
# GAZESEG_API_KEY=… docker compose --profile gpu up --build --scale worker=0
x-gazeseg: &gazeseg
  image: gazeseg
  build: { context: ., target: cpu }
  depends_on:
    redis: { condition: service_healthy }
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &settings
    GAZESEG_REDIS_URL: redis://redis:6379/0

services:
  api:
    <<: *gazeseg
    command: [serve]
    ports: ["${GAZESEG_PUBLISH:-127.0.0.1:8000}:8000"]
    environment:
      <<: *settings
      GAZESEG_API_KEY: ${GAZESEG_API_KEY:?set GAZESEG_API_KEY to a long random text}
      GAZESEG_ALLOWED_ORIGINS: ${GAZESEG_ALLOWED_ORIGINS:-}
    networks: [default, queue]

  worker:
    <<: *gazeseg
    command: [worker]
    deploy: { replicas: 2 }
    networks: [queue]

  gpu-worker:
    <<: *gazeseg
    profiles: [gpu]
    image: gazeseg:gpu
    build: { context: ., target: gpu }
    command: [worker]
    networks: [queue]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  # It holds gaze and images, so it writes nothing to disk and publishes no port.
  redis:
    image: redis:7.4-alpine
    command: [redis-server, --save, "", --appendonly, "no", --maxmemory, 2gb, --maxmemory-policy, volatile-lru]
    restart: unless-stopped
    networks: [queue]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

networks:
  queue: { internal: true }
