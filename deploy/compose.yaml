# The whole system on one machine, with the demo models. It has no TLS and no passwords.
#   docker compose -f deploy/compose.yaml up --build --detach
#   docker compose -f deploy/compose.yaml run --rm simulate
#   docker compose -f deploy/compose.yaml logs --follow ehr
name: ecgscreen

x-confined: &confined
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true

x-command: &command
  <<: *confined
  # Without a name, so that nothing of that name is ever pulled in its place.
  build:
    context: ..
    dockerfile: deploy/images/ecgscreen.Dockerfile
  environment:
    ECGSCREEN_KAFKA: kafka:19092
    ECGSCREEN_REDIS: redis://redis:6379/0
    ECGSCREEN_TRITON: triton:8001
    ECGSCREEN_TIMEZONE: ${ECGSCREEN_TIMEZONE:-UTC}
    ECGSCREEN_DEMO: "true"
    ECGSCREEN_HTTP_HOST: 0.0.0.0
    ECGSCREEN_HTTP_PORT: "9464"

x-finished: &finished
  condition: service_completed_successfully

x-service: &service
  <<: *command
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    topics: *finished
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
    interval: 10s
    start_period: 2m

services:
  kafka:
    image: apache/kafka:4.0.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: ZWNnc2NyZWVuLWRlbW8tMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://kafka:19092,OUTSIDE://kafka:9092,CONTROLLER://kafka:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "4"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, bash, -c, ": > /dev/tcp/kafka/19092"]
      interval: 5s
      start_period: 2m

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --bind, redis, --appendonly, "yes", --maxmemory-policy, noeviction, --protected-mode, "no"]
    volumes: ["redis:/data"]

  repository:
    <<: *command
    command: [models, triton, --device=cpu, --out=/data]
    volumes: ["repository:/data"]

  triton:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/images/triton.Dockerfile
    restart: unless-stopped
    command:
      - --model-repository=/repository
      - --grpc-address=0.0.0.0
      - --metrics-address=0.0.0.0
      - --http-address=127.0.0.1
      - --allow-gpu-metrics=false
      - --exit-timeout-secs=5
    shm_size: 512m
    volumes: ["repository:/repository:ro"]
    depends_on:
      repository: *finished
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/v2/health/ready')"]
      interval: 10s
      start_period: 5m

  topics:
    <<: *command
    command: [topics, create, --partitions=4]
    depends_on:
      kafka: { condition: service_healthy }

  score:
    <<: *service
    command: [worker, --role=score]

  decide:
    <<: *service
    command: [worker, --role=decide]

  gateway:
    <<: *service
    # A connection to a published port comes from the engine's own, private address.
    command:
      - gateway
      - --dicom=0.0.0.0:11112
      - --mllp=0.0.0.0:2575
      - --http=0.0.0.0:8080
      - --allow=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,127.0.0.0/8
    ports: ["127.0.0.1:11112:11112", "127.0.0.1:2575:2575", "127.0.0.1:8080:8080"]

  deliver:
    <<: *service
    command: [deliver, --name=demo, --for-tests, "--to-mllp=mllp://ehr:2575", --allow-plain-text]

  ehr:
    <<: *command
    restart: unless-stopped
    entrypoint: [python3, /demo_ehr.py, 0.0.0.0, "2575"]
    volumes: ["./demo_ehr.py:/demo_ehr.py:ro"]

  archive-key:
    <<: *command
    entrypoint: [sh, -c, "test -e /data/site.key || ecgscreen archive key /data/site.key"]
    volumes: ["archive-key:/data"]

  archive:
    <<: *service
    command: [archive, stream, --every=10, --archive=/data/archive, --key-file=/key/site.key]
    volumes: ["archive:/data", "archive-key:/key:ro"]
    depends_on:
      topics: *finished
      archive-key: *finished

  simulate:
    <<: *command
    profiles: [by-hand]
    entrypoint:
      - sh
      - -c
      - >-
        ecgscreen simulate --out /tmp/week --ecgs 200 --days 6 &&
        ecgscreen publish /tmp/week/ecgs --labs /tmp/week/labs.csv --patients /tmp/week/patients.csv
    depends_on:
      topics: *finished

volumes:
  kafka:
  redis:
  repository:
  archive:
  archive-key:
