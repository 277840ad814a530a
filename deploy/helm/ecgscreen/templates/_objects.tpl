{{- define "ecgscreen.metadata" -}}
{{- $chart := dict "app.kubernetes.io/managed-by" .root.Release.Service "helm.sh/chart" (printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_") -}}
metadata:
  name: {{ toJson .name }}
  namespace: {{ toJson .root.Release.Namespace }}
  labels: {{ merge $chart .selector (.labels | default dict) | toJson }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "ecgscreen.networkPolicy" -}}
{{- if .root.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "ecgscreen.metadata" . }}
spec:
  podSelector: { matchLabels: {{ toJson .selector }} }
  policyTypes: [Ingress, Egress]
  {{- with .ingress }}
  ingress:
    {{- range . }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
  egress:
    # To any address, since a node's own DNS cache is not a pod.
    - ports: [{ protocol: UDP, port: 53 }, { protocol: TCP, port: 53 }]
    {{- range concat .egress .root.Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}

{{/* A part that is `alone` stops before its successor starts. Others keep their number throughout. */}}
{{- define "ecgscreen.deployment" }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "ecgscreen.metadata" . }}
spec:
  {{- if not .autoscaled }}
  replicas: {{ .stopped | ternary 0 (int .replicas) }}
  {{- end }}
  selector: { matchLabels: {{ toJson .selector }} }
  {{- if .alone }}
  strategy: { type: Recreate }
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {{ .noSurge | default false | ternary "{ maxSurge: 0, maxUnavailable: 1 }" "{ maxSurge: 1, maxUnavailable: 0 }" }}
  # A pod that fails soon after it starts must not replace one that works.
  minReadySeconds: 10
  {{- end }}
  progressDeadlineSeconds: {{ add 600 (.startSeconds | default 0) }}
  template:
    {{- include "ecgscreen.podTemplate" . | nindent 4 }}
{{- if include "ecgscreen.isReplicated" . }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "ecgscreen.metadata" . }}
spec:
  selector: { matchLabels: {{ toJson .selector }} }
  maxUnavailable: 1
  # In an outage no pod is ready, and that must not stop a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}
{{- include "ecgscreen.networkPolicy" . }}
{{- end }}

{{/* Takes a part, the most pods, and KEDA's triggers. */}}
{{- define "ecgscreen.scaledObject" }}
{{- $part := pick (index . 0) "root" "name" "selector" "replicas" "stopped" }}
{{- if $part.stopped }}{{ $_ := set $part "annotations" (dict "autoscaling.keda.sh/paused-replicas" "0") }}{{ end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "ecgscreen.metadata" $part }}
spec:
  scaleTargetRef: { name: {{ toJson $part.name }} }
  minReplicaCount: {{ int $part.replicas }}
  maxReplicaCount: {{ int (index . 1) }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Slowly, since each change rebalances a group or loads the models anew.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
  triggers:
    {{- range index . 2 }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- define "ecgscreen.policyMap" }}
{{- with .root.Values.policy }}
---
apiVersion: v1
kind: ConfigMap
{{ include "ecgscreen.metadata" $ }}
data:
  policy.toml: {{ toJson . }}
{{- end }}
{{- end }}
