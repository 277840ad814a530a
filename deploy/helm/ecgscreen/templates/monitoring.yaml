{{- $monitoring := .Values.monitoring }}

{{- if $monitoring.podMonitor.enabled }}
{{- range $job, $components := dict "ecgscreen" (list "score" "decide" "gateway" "deliver" "archive") "triton" (list "triton") }}
{{- $part := dict "root" $ "component" "metrics" "key" $job "labels" $monitoring.podMonitor.labels }}
{{- include "ecgscreen.begin" $part }}
---
# Not a ServiceMonitor, since most of these pods have no Service.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "ecgscreen.metadata" $part }}
spec:
  selector: {{ include "ecgscreen.podsOf" (list $ $components) }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ toJson $monitoring.podMonitor.interval }}
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ $job }} }
        - action: replace
          targetLabel: component
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
{{- end }}
{{- end }}

{{- if $monitoring.rules.enabled }}
{{- $part := dict "root" $ "component" "rules" "labels" $monitoring.rules.labels }}
{{- include "ecgscreen.begin" $part }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "ecgscreen.metadata" $part }}
spec:
  {{- .Files.Get "files/rules.yaml" | required "The chart has lost files/rules.yaml." | nindent 2 }}
{{- end }}

{{- if $monitoring.dashboard.enabled }}
{{- $part := dict "root" $ "component" "dashboard" "labels" $monitoring.dashboard.labels }}
{{- include "ecgscreen.begin" $part }}
---
apiVersion: v1
kind: ConfigMap
{{ include "ecgscreen.metadata" $part }}
data:
  ecgscreen.json: {{ .Files.Get "files/dashboard.json" | required "The chart has lost files/dashboard.json." | toJson }}
{{- end }}
