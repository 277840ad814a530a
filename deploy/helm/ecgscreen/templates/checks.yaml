{{- /* What values.schema.json cannot say in plain words. Every fault is listed at once. */}}
{{- $all := .Values }}
{{- $faults := list }}

{{- range $name, $given := dict
    "images.ecgscreen" $all.images.ecgscreen "images.triton" $all.images.triton "timezone" $all.timezone
    "kafka.brokers" $all.kafka.brokers "redis.address" $all.redis.address }}
  {{- if not $given }}{{ $faults = append $faults (printf "Set %s." $name) }}{{ end }}
{{- end }}
{{- if not (or $all.models.claim $all.models.demo) }}
  {{- $faults = append $faults "Set models.claim, or models.demo for the demo models." }}
{{- end }}

{{- range $server := list "kafka" "redis" "triton" }}
  {{- $tls := (get $all $server).tls }}
  {{- if and (not $tls.enabled) (or $tls.ca $tls.identity $tls.clientIdentity) }}
    {{- $faults = append $faults (printf "%s.tls has certificates, but is not enabled." $server) }}
  {{- end }}
{{- end }}
{{- if and $all.triton.tls.enabled (not $all.triton.tls.identity) }}
  {{- $faults = append $faults (printf "Set triton.tls.identity.secret, with a certificate for %s; or set triton.tls.enabled to false." (include "ecgscreen.tritonHost" .)) }}
{{- end }}
{{- with $all.kafka.sasl }}
  {{- if and (or .mechanism .user .password) (not (and .mechanism .user .password)) }}
    {{- $faults = append $faults "kafka.sasl needs mechanism, user and password together." }}
  {{- end }}
  {{- if and (eq .mechanism "PLAIN") (not $all.kafka.tls.enabled) }}
    {{- $faults = append $faults "kafka.sasl.mechanism PLAIN would show the password without kafka.tls." }}
  {{- end }}
{{- end }}

{{- $partitions := int $all.topics.partitions }}
{{- range $role := list "score" "decide" "triton" }}
  {{- $own := get $all $role }}
  {{- $most := $own.autoscaling.enabled | ternary ($own.autoscaling.maxReplicas | default $partitions) $own.replicas | int }}
  {{- if and (ne $role "triton") (gt (max $most $own.replicas) $partitions) }}
    {{- $faults = append $faults (printf "%s could have more pods than topics.partitions (%d), and they would be idle." $role $partitions) }}
  {{- else if lt $most (int $own.replicas) }}
    {{- $faults = append $faults (printf "%s.autoscaling.maxReplicas is below %s.replicas." $role $role) }}
  {{- end }}
{{- end }}
{{- if or $all.score.autoscaling.enabled $all.decide.autoscaling.enabled }}
  {{- range $all.kafka.brokers }}
    {{- if regexMatch "^[^.:]+:[0-9]+$" . }}
      {{- $faults = append $faults (printf "KEDA runs in another namespace, and cannot find %s. Give kafka.brokers in full." .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and $all.triton.autoscaling.enabled (not $all.triton.autoscaling.prometheus.url) }}
  {{- $faults = append $faults "triton.autoscaling needs prometheus.url." }}
{{- end }}
{{- if and (not $all.triton.surge) (lt (int $all.triton.replicas) 2) }}
  {{- $faults = append $faults "Without triton.surge, triton.replicas must be at least 2, or scoring would stop in every rollout." }}
{{- end }}

{{- $callers := dict }}
{{- range $name, $gateway := $all.gateways }}
  {{- $at := print "gateways." $name }}
  {{- /* A pod that waits for one source is not ready, and its listeners would get no traffic. */}}
  {{- if ne (list .listen .folder .poll | compact | len) 1 }}
    {{- $faults = append $faults (printf "%s needs exactly one of listen, folder and poll." $at) }}
  {{- end }}
  {{- with .poll }}{{ $_ := set $callers (print $at ".poll") (merge (dict "called" (append .urls (.oauth).tokenUrl)) .) }}{{ end }}
  {{- with .listen }}
    {{- $tls := .tls | default dict }}
    {{- $ports := list .dicom .mllp .http | compact }}
    {{- if or (not $ports) (ne (len $ports) (len (uniq $ports))) }}
      {{- $faults = append $faults (printf "%s.listen needs a port of its own for dicom, mllp or http." $at) }}
    {{- end }}
    {{- if and $tls.ca (not $tls.identity) }}
      {{- $faults = append $faults (printf "%s.listen.tls.ca needs tls.identity." $at) }}
    {{- end }}
    {{- if not (or .allow $tls.ca (and $tls.identity .token (not (or .dicom .mllp)))) }}
      {{- $faults = append $faults (printf "%s.listen would let anyone send. Give tls.identity with tls.ca (or, for http alone, with token), or allow." $at) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $name, $destination := $all.destinations }}
  {{- $at := print "destinations." $name }}
  {{- $_ := set $callers $at (merge (dict "called" (list .mllp .fhir .webhook .pdfTo (.oauth).tokenUrl)) .) }}
  {{- if ne (list .mllp .fhir .webhook | compact | len) 1 }}
    {{- $faults = append $faults (printf "%s needs exactly one of mllp, fhir and webhook." $at) }}
  {{- end }}
  {{- if and .fhir (not .issuers) }}
    {{- $faults = append $faults (printf "%s.fhir needs issuers, the system of the record numbers." $at) }}
  {{- end }}
  {{- if and .webhook (not .signingKey) }}
    {{- $faults = append $faults (printf "%s.webhook needs signingKey." $at) }}
  {{- end }}
  {{- if and .pdfTo (not .attachPdf) }}
    {{- $faults = append $faults (printf "%s.pdfTo needs attachPdf." $at) }}
  {{- end }}
  {{- if and .quotePpv (not $all.models.claim) }}
    {{- $faults = append $faults (printf "%s.quotePpv needs models.claim." $at) }}
  {{- end }}
  {{- if and .forTests (not $all.models.demo) }}
    {{- $faults = append $faults (printf "%s would get nothing: forTests takes only test alerts, which need models.demo." $at) }}
  {{- else if and (not .forTests) $all.models.demo (not $all.models.claim) }}
    {{- $faults = append $faults (printf "%s would get nothing: the demo models raise only test alerts, which need forTests." $at) }}
  {{- end }}
{{- end }}

{{- with $all.archive }}
  {{- if .enabled }}
    {{- $_ := set $callers "archive.s3" (dict "called" (list .s3.endpoint) "allowPlainText" .s3.allowPlainText) }}
    {{- if not .key }}{{ $faults = append $faults "Set archive.key." }}{{ end }}
    {{- if ne (list .claim .s3.url | compact | len) 1 }}
      {{- $faults = append $faults "archive needs exactly one of claim and s3.url." }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $at, $caller := $callers }}
  {{- range compact $caller.called }}
    {{- if and (regexMatch "^(http|mllp)://" .) (not $caller.allowPlainText) }}
      {{- $faults = append $faults (printf "%s would call %s without TLS. On a network that you trust, set allowPlainText." $at .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- with $faults }}{{ fail (printf "\n\n%s\n" (join "\n" .)) }}{{ end }}
