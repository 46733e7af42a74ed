# Replicas behind one address: docker compose -f deploy/compose.yaml up --build
name: levy

services:
  api:
    build: ..
    environment:
      LEVY_WORKERS: "1"
      LEVY_API_KEY: ${LEVY_API_KEY:-}
      # Log the client's address from X-Forwarded-For. No port is published, so only the proxy can connect.
      FORWARDED_ALLOW_IPS: "*"
    deploy:
      replicas: 3
      resources:
        limits:
          memory: 3G
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    restart: unless-stopped
    # Longer than LEVY_GRACE_SECONDS, so that running responses can finish.
    stop_grace_period: 30s

  proxy:
    image: nginx:1.28-alpine
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      api:
        condition: service_healthy
        restart: true
    restart: unless-stopped
