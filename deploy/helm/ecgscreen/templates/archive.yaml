{{- if .Values.archive.enabled }}
{{- $own := .Values.archive }}
{{- $part := dict "root" $ "component" "archive" "values" $own "args" (list "archive" "stream" (print "--every=" (toJson $own.everyMinutes))) }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.kafka" $part }}
{{- include "ecgscreen.site" $part }}
{{- include "ecgscreen.health" $part }}
{{- include "ecgscreen.archive" $part }}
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
