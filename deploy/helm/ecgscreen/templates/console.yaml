{{- if .Values.console.enabled }}
{{- /* As a container's first process, `sleep` ignores SIGTERM. */}}
{{- $part := dict
    "root" $ "component" "console" "values" .Values.console "changesModels" true "alone" true
    "command" (list "sleep") "args" (list "infinity") "stopSeconds" 1 }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.workerSettings" $part }}
{{- /* Only while the archiver is stopped, so that the archive has one writer. */}}
{{- if and .Values.stopped .Values.archive.enabled }}{{ include "ecgscreen.archive" $part }}{{ end }}
{{- with .Values.console.backupClaim }}
  {{- include "ecgscreen.mount" (list $part "backups" "/backups" (dict "persistentVolumeClaim" (dict "claimName" .)) "writable") }}
{{- end }}
{{- include "ecgscreen.deployment" $part }}
{{- end }}
