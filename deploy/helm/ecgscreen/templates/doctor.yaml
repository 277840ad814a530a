{{- $part := dict "root" $ "component" "doctor" "args" (list "doctor") "restartPolicy" "Never" }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.workerSettings" $part }}
{{- include "ecgscreen.networkPolicy" $part }}
{{- /* It stays when it has finished, for `helm test --logs`. */}}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- $_ := set $part "annotations" (merge $hook ($part.pod.annotations | default dict)) }}
{{- $_ = set $part "labels" $part.pod.labels }}
---
apiVersion: v1
kind: Pod
{{ include "ecgscreen.metadata" $part }}
spec:
  {{- include "ecgscreen.podSpec" $part | nindent 2 }}
