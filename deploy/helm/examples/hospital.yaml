# A hospital with every kind of gateway and destination. It needs KEDA and the Prometheus operator.
images:
  ecgscreen: registry.example/ecgscreen:1
  triton: registry.example/ecgscreen-triton:1
timezone: Europe/London
dateOrder: dmy
policy: |
  care_settings = ["emergency", "outpatient"]
models:
  claim: ecg-models

kafka:
  brokers: [kafka.hospital.example:9093]
  tls:
    ca: { secret: hospital-ca }
  sasl:
    mechanism: SCRAM-SHA-512
    user: ecgscreen
    password: { secret: kafka-login }
redis:
  address: redis.hospital.example:6379
  password: { secret: redis-login }
  tls:
    ca: { secret: hospital-ca }

score:
  autoscaling: { enabled: true }
decide:
  autoscaling: { enabled: true, maxReplicas: 4 }
triton:
  tls:
    identity: { secret: triton-tls }
    clientIdentity: { secret: worker-tls }
  autoscaling:
    enabled: true
    prometheus:
      url: http://prometheus-operated.monitoring.svc:9090

gateways:
  carts:
    careSetting: emergency
    listen:
      dicom: 104
      allow: [10.20.0.0/16]
      service: { type: LoadBalancer }
  engine:
    listen:
      mllp: 2575
      http: 443
      tls:
        identity: { secret: gateway-tls }
        ca: { secret: hospital-ca }
  clinic:
    careSetting: outpatient
    folder: { claim: clinic-exports }
  lab:
    poll:
      urls: ["https://ehr.hospital.example/fhir/Observation?code=3016-3,3024-7"]
      ca: { secret: hospital-ca }
      oauth: &ehr-login
        tokenUrl: https://login.hospital.example:8443/token
        clientId: ecgscreen
        clientSecret: { secret: ehr-login }

destinations:
  ehr:
    mllp: mllps://engine.hospital.example:2576
    issuers: [HOSP]
    idDigits: 8
    receivingApplication: EHR
    tls:
      ca: { secret: hospital-ca }
  portal:
    fhir: https://ehr.hospital.example/fhir
    issuers: ["https://hospital.example/mrn"]
    oauth: *ehr-login
    tls:
      ca: { secret: hospital-ca }
  registry:
    webhook: https://registry.example/ecg-alerts
    signingKey: { secret: registry-webhook }

archive:
  enabled: true
  key: { secret: archive-key }
  claim: ecg-archive

monitoring:
  podMonitor: { enabled: true }
  rules: { enabled: true }
  dashboard: { enabled: true }
