# The demo models, without TLS, on a Kafka and a Redis that hold no patients.
images:
  ecgscreen: registry.example/ecgscreen:1
  triton: registry.example/ecgscreen-triton:1
timezone: UTC
prefix: trial.
models:
  demo: true
kafka:
  brokers: [kafka.servers.svc.cluster.local:9092]
  tls: { enabled: false }
redis:
  address: redis.servers.svc.cluster.local:6379
  tls: { enabled: false }
score: { replicas: 1 }
decide: { replicas: 1 }
triton:
  replicas: 1
  tls: { enabled: false }
