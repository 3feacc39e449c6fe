# The server and its database. docs/server.md has the steps.
services:
  sayso:
    build: { context: ../.., dockerfile: packaging/server/Dockerfile }
    environment:
      # The database is on this project's own network, so it has no TLS.
      SAYSO_DATABASE_URL: postgres://sayso:${POSTGRES_PASSWORD:?choose one of letters and digits}@postgres/sayso?sslmode=disable
      SAYSO_WEBHOOK_URL:
      SAYSO_WEBHOOK_SECRET:
    # Public keys alone. The private one stays with you.
    volumes:
      - type: bind
        source: ./signers
        target: /home/sayso/.config/sayso/signers
        read_only: true
        # Docker would otherwise make a folder of a missing file.
        bind: { create_host_path: false }
    ports: ["127.0.0.1:7296:7296"]
    depends_on: { postgres: { condition: service_healthy } }
    restart: unless-stopped
    stop_grace_period: 15s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["ledger:/var/lib/postgresql/data"]
    # For your own sayso commands.
    ports: ["127.0.0.1:5432:5432"]
    healthcheck: { test: [CMD, pg_isready, --host=127.0.0.1, --username=sayso], interval: 2s, retries: 30 }
    restart: unless-stopped

volumes:
  ledger:
