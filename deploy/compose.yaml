# Two replicas behind nginx, on port 8000: docker compose -f deploy/compose.yaml up --build
name: sepnet

x-replica: &replica
  build: { context: .., target: cpu }
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  volumes: ["${MODELS:-../exported_models}:/models:ro"]
  environment:
    SEPNET_DEFAULT_MODEL: ${SEPNET_DEFAULT_MODEL:-}
    SEPNET_API_KEYS: ${SEPNET_API_KEYS:-}
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health/ready')"]
    interval: 5s
    start_period: 60s

services:
  # Named one by one, so that each can be restarted while the other serves.
  sepnet-1: *replica
  sepnet-2: *replica

  nginx:
    image: nginx:stable-alpine
    restart: unless-stopped
    ports: ["8000:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      sepnet-1: { condition: service_healthy }
      sepnet-2: { condition: service_healthy }
