# Needs GEITON_ADMIN_TOKEN and GEITON_REDIS_PASSWORD, for example in .env. See docs/containers.md.
name: geiton

x-geiton: &geiton
  build: .
  read_only: true
  tmpfs:
    - /tmp:mode=1777
  volumes:
    - cache:/home/geiton
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  # Geiton gives running requests and jobs 25 seconds.
  stop_grace_period: 30s
  depends_on:
    redis:
      condition: service_healthy

x-settings: &settings
  GEITON_REDIS_URL: redis://:${GEITON_REDIS_PASSWORD:?make one with openssl rand -hex 24}@redis:6379/0
  # A name without a value takes that of the shell or of .env, if it has one.
  GEITON_WEBHOOK_HOSTS:
  GEITON_MAX_UPLOAD_BYTES:
  GEITON_MAX_BODY_BYTES:
  GEITON_MAX_REQUEST_WORDS:
  GEITON_MAX_CORPUS_WORDS:
  GEITON_MAX_LABELLED_WORDS:
  GEITON_MAX_CORPUS_BYTES:
  GEITON_MAX_QUEUED_JOBS:
  GEITON_REQUESTS_PER_MINUTE:
  GEITON_CLIENT_SECONDS:
  GEITON_CACHED_MODELS:
  GEITON_CACHED_MODEL_BYTES:
  GEITON_JOB_SECONDS:
  GEITON_LEASE_SECONDS:
  GEITON_LOG_LEVEL:
  GEITON_LOG_FORMAT:
  GEITON_ENCODERS:
  GEITON_ENCODER_DEVICE:
  GEITON_VECTOR_CACHE_BYTES:
  GEITON_TREEBANK_SOURCE:

services:
  redis:
    image: redis:8
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${GEITON_REDIS_PASSWORD:?make one with openssl rand -hex 24}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${GEITON_REDIS_MAX_BYTES:-2147483648}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${GEITON_REDIS_PASSWORD:?make one with openssl rand -hex 24}
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 60s
    volumes:
      - data:/data

  api:
    <<: *geiton
    command: [api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      GEITON_ADMIN_TOKEN: ${GEITON_ADMIN_TOKEN:?make one with openssl rand -hex 24}
      # Other containers of this project call the API by its service name.
      GEITON_ALLOWED_HOSTS: api,${GEITON_ALLOWED_HOSTS:-}
    ports:
      - ${GEITON_PUBLISH:-127.0.0.1:8000}:8000

  worker:
    <<: *geiton
    command: [worker]
    environment: *settings
    # The image's check asks the API. Whether a worker answers shows at /ready.
    healthcheck:
      disable: true

volumes:
  data:
  # Downloaded corpora and encoders, and the ready models that were built from them.
  cache:
