{{/* Takes a list of words. Kubernetes would read $(NAME) in them as a variable, and $$ as $. */}}
{{- define "ecgscreen.literally" -}}
  {{- toJson . | replace "$" "$$" -}}
{{- end }}

{{- define "ecgscreen.container" -}}
name: {{ .component }}
image: {{ toJson .image }}
imagePullPolicy: {{ .root.Values.images.pullPolicy }}
command: {{ include "ecgscreen.literally" .command }}
args: {{ include "ecgscreen.literally" .args }}
env: {{- if not (or .env .pod.env) }} []{{ end }}
  {{- range $name, $value := .env }}
  - { name: {{ $name }}, value: {{ include "ecgscreen.literally" $value }} }
  {{- end }}
  {{- range .pod.env }}
  {{- if hasKey $.env .name }}{{ fail (printf "pod.env cannot set %s, which the chart sets." .name) }}{{ end }}
  - {{ toJson . }}
  {{- end }}
  {{- range .secretEnv }}
  - {{ toJson . }}
  {{- end }}
{{- with .ports }}
ports:
  {{- range $name, $number := . }}
  - { name: {{ $name }}, containerPort: {{ $number }}, protocol: TCP }
  {{- end }}
{{- end }}
{{- if .live }}
startupProbe: {{ merge (dict "periodSeconds" 2 "timeoutSeconds" 5 "failureThreshold" (div (.startSeconds | default 180) 2)) .live | toJson }}
livenessProbe: {{ merge (dict "periodSeconds" 10 "timeoutSeconds" 5 "failureThreshold" 6) .live | toJson }}
readinessProbe: {{ merge (dict "periodSeconds" 5 "timeoutSeconds" 5 "failureThreshold" 3) .ready | toJson }}
{{- end }}
{{- with .drainSeconds }}
lifecycle:
  preStop:
    sleep: { seconds: {{ . }} }
{{- end }}
resources: {{ toJson .resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  {{- range $name, $mount := .mounts }}
  - {{ merge (dict "name" $name) $mount | toJson }}
  {{- end }}
  {{- if .secrets }}
  - { name: secrets, mountPath: {{ include "ecgscreen.secretsFolder" . }}, readOnly: true }
  {{- end }}
{{- end }}

{{/* `init` lists the parts that run first. They can share volumes with this one, but no secrets. */}}
{{- define "ecgscreen.podSpec" -}}
{{- $volumes := deepCopy .volumes -}}
{{- range .init }}{{ $volumes = merge $volumes .volumes }}{{ end -}}
# A Service named ecgscreen-... would set ECGSCREEN_* variables, which are read as options.
enableServiceLinks: false
automountServiceAccountToken: false
restartPolicy: {{ .restartPolicy | default "Always" }}
terminationGracePeriodSeconds: {{ add (.drainSeconds | default 0) (.stopSeconds | default 30) }}
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  fsGroupChangePolicy: OnRootMismatch
  {{- range $key := list "runAsUser" "runAsGroup" "fsGroup" "supplementalGroups" }}
  {{- with get $.pod $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" "serviceAccountName" }}
{{- with get $.pod $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with .root.Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ toJson . }}
  {{- end }}
{{- end }}
{{- if include "ecgscreen.isReplicated" . }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: { matchLabels: {{ toJson $.selector }} }
    matchLabelKeys: [pod-template-hash]
  {{- end }}
{{- end }}
{{- with .init }}
initContainers:
  {{- range . }}
  - {{ include "ecgscreen.container" . | indent 4 | trim }}
  {{- end }}
{{- end }}
containers:
  - {{ include "ecgscreen.container" . | indent 4 | trim }}
volumes:
  {{- range $name, $source := $volumes }}
  - {{ merge (dict "name" $name) $source | toJson }}
  {{- end }}
  {{- with .secrets }}
  - name: secrets
    projected:
      defaultMode: 288 # 0440
      sources:
        {{- range $file, $from := . }}
        - secret: {{ dict "name" $from.name "items" (list (dict "key" $from.key "path" $file)) | toJson }}
        {{- end }}
  {{- end }}
{{- end }}

{{- define "ecgscreen.podTemplate" -}}
metadata:
  labels: {{ merge dict .selector (.pod.labels | default dict) | toJson }}
  annotations: {{ merge dict .podAnnotations (.pod.annotations | default dict) | toJson }}
spec:
  {{- include "ecgscreen.podSpec" . | nindent 2 }}
{{- end }}

{{- define "ecgscreen.isReplicated" -}}
  {{- if or .autoscaled (gt (int .replicas) 1) }}true{{ end -}}
{{- end }}
