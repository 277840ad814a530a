{{- /*
Helm runs this job before it changes anything else. The job screens a simulated ECG under the new
zone and policy, so that a slip in either stops the upgrade. It then creates the topics.
*/}}
{{- $steps := list
    (dict "root" $ "component" "simulate" "args" (list "simulate" "--ecgs=1" "--out=/tmp/trial"))
    (dict "root" $ "component" "screen" "args" (list "screen" "/tmp/trial/ecgs" "--demo" "--out=/tmp/trial/results")) }}
{{- $part := dict "root" $ "component" "prepare" "restartPolicy" "Never" }}
{{- include "ecgscreen.begin" $part }}
{{- range $steps }}
  {{- include "ecgscreen.begin" . }}
  {{- $_ := set . "policyMap" $part.name }}
  {{- include "ecgscreen.site" . }}
{{- end }}

{{- $topics := .Values.topics }}
{{- $_ := set $part "init" $steps }}
{{- /* A restore makes the topics itself. */}}
{{- if and $topics.create (not .Values.stopped) }}
  {{- $_ = set $part "args" (list "topics" "create") }}
  {{- include "ecgscreen.kafka" $part }}
  {{- include "ecgscreen.options" (list $part (dict "partitions" $topics.partitions "replicas" ($topics.replicas | default nil))) }}
{{- else }}
  {{- $_ = set $part "args" (list "--version") }}
{{- end }}

{{- $_ = set $part "annotations" (dict
    "helm.sh/hook" "pre-install,pre-upgrade"
    "helm.sh/hook-weight" "-1"
    "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") }}
{{- include "ecgscreen.policyMap" $part }}
{{- include "ecgscreen.networkPolicy" $part }}
{{- $_ = set $part.annotations "helm.sh/hook-weight" "0" }}
---
apiVersion: batch/v1
kind: Job
{{ include "ecgscreen.metadata" $part }}
spec:
  backoffLimit: 2
  template:
    {{- include "ecgscreen.podTemplate" $part | nindent 4 }}
