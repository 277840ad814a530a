{{- $topics := dict
    "score" (list "ecg.recordings")
    "decide" (list "screening.events" "lab.results" "patient.events") }}
{{- $groups := dict "score" (.Values.models.demo | ternary "score-demo" "score") "decide" "decide" }}
{{- $mechanisms := dict "" "none" "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" }}
{{- $kafka := .Values.kafka }}

{{- range $role := list "score" "decide" }}
{{- $own := get $.Values $role }}
{{- $part := dict
    "root" $ "component" $role "values" $own "args" (list "worker" (print "--role=" $role))
    "replicas" $own.replicas "autoscaled" $own.autoscaling.enabled }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.workerSettings" $part }}
{{- include "ecgscreen.health" $part }}
{{- include "ecgscreen.deployment" $part }}

{{- if $part.autoscaled }}
{{- $secrets := list }}
{{- range $parameter, $file := dict "ca" "kafka-ca" "cert" "kafka-cert" "key" "kafka-key" "password" "kafka-password-file" }}
  {{- with get $part.secrets $file }}{{ $secrets = append $secrets (merge (dict "parameter" $parameter) .) }}{{ end }}
{{- end }}
{{- /*
A trigger for each topic, by name. KEDA then sees a group that has committed nothing yet, and
counts a backlog of labs against the two partitions that can share it.
Version 2.1.0 is the oldest protocol that Kafka 4 speaks; KEDA's default is older.
*/}}
{{- $triggers := list }}
{{- range get $topics $role }}
  {{- $trigger := dict "type" "kafka" "metadata" (dict
      "bootstrapServers" (join "," $kafka.brokers)
      "consumerGroup" (printf "%secgscreen-%s" $.Values.prefix (get $groups $role))
      "topic" (print $.Values.prefix .)
      "lagThreshold" (int $own.autoscaling.lag | toString)
      "offsetResetPolicy" "earliest"
      "version" "2.1.0"
      "tls" ($kafka.tls.enabled | ternary "enable" "disable")
      "sasl" (get $mechanisms $kafka.sasl.mechanism)) }}
  {{- if $secrets }}{{ $_ := set $trigger "authenticationRef" (dict "name" $part.name) }}{{ end }}
  {{- $triggers = append $triggers $trigger }}
{{- end }}
{{- include "ecgscreen.scaledObject" (list $part ($own.autoscaling.maxReplicas | default $.Values.topics.partitions) $triggers) }}
{{- with $secrets }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
{{ include "ecgscreen.metadata" $part }}
spec:
  secretTargetRef: {{ toJson . }}
  {{- if $kafka.sasl.user }}
  env: [{ parameter: username, name: ECGSCREEN_KAFKA_USER, containerName: {{ $role }} }]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
