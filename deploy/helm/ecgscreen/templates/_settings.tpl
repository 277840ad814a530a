{{/* Each of these gives a part what it needs for one thing: variables, files and a way there. */}}

{{- define "ecgscreen.kafka" -}}
  {{- $kafka := .root.Values.kafka -}}
  {{- include "ecgscreen.options" (list . (dict
      "kafka" (join "," $kafka.brokers) "prefix" .root.Values.prefix "kafka-tls" $kafka.tls.enabled
      "kafka-sasl" $kafka.sasl.mechanism "kafka-user" $kafka.sasl.user)) -}}
  {{- include "ecgscreen.certificates" (list . "kafka" $kafka.tls) -}}
  {{- include "ecgscreen.secretOption" (list . "kafka-password-file" $kafka.sasl.password "password") -}}
  {{- include "ecgscreen.reach" (list . $kafka.egress $kafka.brokers) -}}
{{- end }}

{{- define "ecgscreen.redis" -}}
  {{- $redis := .root.Values.redis -}}
  {{- $where := list $redis.user $redis.address | compact | join "@" -}}
  {{- $url := printf "%s://%s/%d" ($redis.tls.enabled | ternary "rediss" "redis") $where (int $redis.database) -}}
  {{- include "ecgscreen.options" (list . (dict "redis" $url)) -}}
  {{- include "ecgscreen.certificates" (list . "redis" $redis.tls) -}}
  {{- include "ecgscreen.secretOption" (list . "redis-password-file" $redis.password "password") -}}
  {{- include "ecgscreen.reach" (list . $redis.egress (list $redis.address)) -}}
{{- end }}

{{- define "ecgscreen.tritonHost" -}}
  {{ .Release.Name }}-triton.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "ecgscreen.tritonPort" }}8001{{ end }}

{{/* Prints, as JSON, the reference to the authority of Triton and its clients. */}}
{{- define "ecgscreen.tritonCa" -}}
  {{- $tls := .Values.triton.tls -}}
  {{- merge (deepCopy $tls.ca) (dict "secret" $tls.identity.secret "key" "ca.crt") | toJson -}}
{{- end }}

{{- define "ecgscreen.triton" -}}
  {{- $tls := .root.Values.triton.tls }}{{ $port := include "ecgscreen.tritonPort" . | atoi -}}
  {{- $address := printf "%s:%d" (include "ecgscreen.tritonHost" .root) $port -}}
  {{- include "ecgscreen.options" (list . (dict "triton" $address "triton-tls" $tls.enabled)) -}}
  {{- if $tls.enabled -}}
    {{- $ca := include "ecgscreen.tritonCa" .root | fromJson -}}
    {{- include "ecgscreen.certificates" (list . "triton" (dict "ca" $ca "identity" $tls.clientIdentity)) -}}
  {{- end -}}
  {{- $pods := include "ecgscreen.podsOf" (list .root (list "triton")) | fromJson -}}
  {{- $rule := dict "to" (list (dict "podSelector" $pods)) "ports" (list (dict "protocol" "TCP" "port" $port)) -}}
  {{- include "ecgscreen.add" (list . "egress" (list $rule)) -}}
{{- end }}

{{- define "ecgscreen.models" -}}
  {{- $models := .root.Values.models -}}
  {{- include "ecgscreen.options" (list . (dict "demo" $models.demo)) -}}
  {{- with $models.claim -}}
    {{- $source := dict "persistentVolumeClaim" (dict "claimName" . "readOnly" (not $.changesModels)) -}}
    {{- include "ecgscreen.mount" (list $ "models" "/models" $source ($.changesModels | default false | ternary "writable" "read-only")) -}}
    {{- include "ecgscreen.options" (list $ (dict "models" "/models")) -}}
  {{- end -}}
{{- end }}

{{- define "ecgscreen.site" -}}
  {{- $all := .root.Values -}}
  {{- include "ecgscreen.options" (list . (dict "timezone" $all.timezone "site" $all.site "date-order" $all.dateOrder)) -}}
  {{- if $all.policy -}}
    {{- /* One name for all revisions, so that no old pod that restarts can set the old policy. */ -}}
    {{- $source := dict "configMap" (dict "name" (.policyMap | default (printf "%s-policy" .root.Release.Name))) -}}
    {{- include "ecgscreen.mount" (list . "policy" "/etc/ecgscreen/policy" $source "read-only") -}}
    {{- include "ecgscreen.options" (list . (dict "policy" "/etc/ecgscreen/policy/policy.toml")) -}}
    {{- $_ := set .podAnnotations "ecgscreen/policy-checksum" (sha256sum $all.policy) -}}
  {{- end -}}
{{- end }}

{{- define "ecgscreen.archive" -}}
  {{- $part := . }}{{ $own := .root.Values.archive }}
  {{- include "ecgscreen.secretOption" (list $part "key-file" $own.key "key") }}
  {{- if $own.claim }}
    {{- include "ecgscreen.mount" (list $part "data" "/data" (dict "persistentVolumeClaim" (dict "claimName" $own.claim)) "writable") }}
    {{- /* In a folder of its own making, which only its owner can read. */}}
    {{- include "ecgscreen.options" (list $part (dict "archive" "/data/archive")) }}
  {{- else }}
    {{- $s3 := $own.s3 }}
    {{- include "ecgscreen.options" (list $part (dict "archive" $s3.url)) }}
    {{- with $s3.endpoint }}{{ $_ := set $part.env "AWS_ENDPOINT_URL" . }}{{ end }}
    {{- with $s3.region }}{{ $_ := set $part.env "AWS_DEFAULT_REGION" . }}{{ end }}
    {{- with $s3.ca }}
      {{- $_ := set $part.env "AWS_CA_BUNDLE" (include "ecgscreen.secretPath" (list $part "s3-ca" .secret (.key | default "ca.crt"))) }}
    {{- end }}
    {{- if $s3.credentialsSecret }}
      {{- $_ := set $part "secretEnv" list }}
      {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
        {{- $from := dict "secretKeyRef" (dict "name" $s3.credentialsSecret "key" .) }}
        {{- include "ecgscreen.add" (list $part "secretEnv" (list (dict "name" . "valueFrom" $from))) }}
      {{- end }}
    {{- end }}
    {{- include "ecgscreen.reach" (list $part $s3.egress (list ($s3.endpoint | default "https://"))) }}
  {{- end }}
{{- end }}

{{/* More than either role uses, so that `doctor`, `trace` and the like run in any such pod. */}}
{{- define "ecgscreen.workerSettings" -}}
  {{- range list "kafka" "redis" "triton" "models" "site" }}{{ include (print "ecgscreen." .) $ }}{{ end -}}
{{- end }}

{{/* Takes a part, and a poller or a destination. */}}
{{- define "ecgscreen.oauth" -}}
  {{- $part := index . 0 -}}
  {{- include "ecgscreen.options" (list $part (dict "allow-plain-text" (index . 1).allowPlainText)) -}}
  {{- with (index . 1).oauth -}}
    {{- include "ecgscreen.options" (list $part (dict "token-url" .tokenUrl "client-id" .clientId "scope" .scope)) -}}
    {{- include "ecgscreen.secretOption" (list $part "client-secret-file" .clientSecret "client-secret") -}}
  {{- end -}}
{{- end }}

{{/* For a command that runs until SIGTERM. */}}
{{- define "ecgscreen.health" -}}
  {{- $port := 9464 -}}
  {{- include "ecgscreen.options" (list . (dict "http-host" "0.0.0.0" "http-port" $port "log-level" .root.Values.logLevel)) -}}
  {{- include "ecgscreen.listen" (list . "metrics" $port .root.Values.networkPolicy.metricsFrom) -}}
  {{- range $probe, $path := dict "live" "/livez" "ready" "/readyz" -}}
    {{- $_ := set $ $probe (dict "httpGet" (dict "path" $path "port" "metrics")) -}}
  {{- end -}}
{{- end }}
