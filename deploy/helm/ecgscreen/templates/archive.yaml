{{- if .Values.archive.enabled }}
{{- $own := .Values.archive }}
{{- $part := dict "root" $ "component" "archive" "values" $own "args" (list "archive" "stream" (print "--every=" (toJson $own.everyMinutes))) }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.kafka" $part }}
{{- include "ecgscreen.site" $part }}
{{- include "ecgscreen.health" $part }}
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
---
# Unlike a Deployment, this starts no pod until the last one is known to be gone.
apiVersion: apps/v1
kind: StatefulSet
{{ include "ecgscreen.metadata" $part }}
spec:
  replicas: {{ $part.stopped | ternary 0 1 }}
  serviceName: {{ toJson $part.name }}
  # Or a pod that never became ready would hold up the upgrade that mends it.
  podManagementPolicy: Parallel
  selector: { matchLabels: {{ toJson $part.selector }} }
  template:
    {{- include "ecgscreen.podTemplate" $part | nindent 4 }}
{{- include "ecgscreen.networkPolicy" $part }}
{{- end }}
