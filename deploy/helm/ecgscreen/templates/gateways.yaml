{{- $listeners := dict "dicom" 11112 "mllp" 2575 "http" 8080 }}

{{- range $name, $own := .Values.gateways }}
{{- $part := dict "root" $ "component" "gateway" "key" $name "values" $own "args" (list "gateway") "alone" (empty $own.listen) }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.kafka" $part }}
{{- include "ecgscreen.health" $part }}
{{- include "ecgscreen.options" (list $part (dict "site" $own.site "care-setting" $own.careSetting)) }}

{{- with $own.folder }}
  {{- include "ecgscreen.mount" (list $part "folder" "/folder" (dict "persistentVolumeClaim" (dict "claimName" .claim)) "writable") }}
  {{- with .subPath }}{{ $_ := set $part.mounts.folder "subPath" . }}{{ end }}
  {{- include "ecgscreen.options" (list $part (dict
      "folder" "/folder" "delete-sent" .deleteSent "settle-seconds" .settleSeconds "patience-seconds" .patienceSeconds)) }}
{{- end }}

{{- with $own.poll }}
  {{- include "ecgscreen.redis" $part }}
  {{- include "ecgscreen.repeat" (list $part "poll" .urls) }}
  {{- include "ecgscreen.options" (list $part (dict "poll-seconds" .seconds "poll-days" .days)) }}
  {{- include "ecgscreen.secretOption" (list $part "poll-ca" .ca "ca.crt") }}
  {{- include "ecgscreen.oauth" (list $part .) }}
  {{- include "ecgscreen.reach" (list $part .egress (append .urls (.oauth).tokenUrl)) }}
{{- end }}

{{- with $listen := $own.listen }}
  {{- $_ := set $part "replicas" (.replicas | default 2) }}
  {{- /* Until load balancers have stopped sending to it. */}}
  {{- $_ = set $part "drainSeconds" 15 }}
  {{- include "ecgscreen.certificates" (list $part "tls" .tls) }}
  {{- include "ecgscreen.secretOption" (list $part "token-file" .token "token") }}
  {{- include "ecgscreen.repeat" (list $part "allow" .allow) }}
  {{- include "ecgscreen.options" (list $part (dict "max-connections" .maxConnections "idle-seconds" .idleSeconds)) }}
  {{- $service := .service | default dict }}
  {{- $type := $service.type | default "ClusterIP" }}
---
apiVersion: v1
kind: Service
{{ include "ecgscreen.metadata" (merge (dict "annotations" $service.annotations) (pick $part "root" "name" "selector")) }}
spec:
  type: {{ $type }}
  {{- if ne $type "ClusterIP" }}
  # Or every sender would have a node's address, and `allow` could not tell them apart.
  externalTrafficPolicy: Local
  {{- end }}
  {{- with $service.loadBalancerClass }}
  loadBalancerClass: {{ toJson . }}
  {{- end }}
  selector: {{ toJson $part.selector }}
  ports:
    {{- range $via, $inPod := $listeners }}
    {{- with get $listen $via }}
    {{- include "ecgscreen.options" (list $part (dict $via (printf "0.0.0.0:%d" $inPod))) }}
    {{- include "ecgscreen.listen" (list $part $via $inPod $listen.from) }}
    {{- $port := dict "name" $via "port" . "targetPort" $via "protocol" "TCP" }}
    {{- with get ($service.nodePorts | default dict) $via }}{{ $_ = set $port "nodePort" . }}{{ end }}
    - {{ toJson $port }}
    {{- end }}
    {{- end }}
{{- end }}
{{- include "ecgscreen.deployment" $part }}
{{- end }}
