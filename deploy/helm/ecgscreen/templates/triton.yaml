{{- $own := .Values.triton }}
{{- $port := include "ecgscreen.tritonPort" . | atoi }}
{{- $repository := dict "emptyDir" dict }}

{{- /* Each pod builds a repository of its own, which nothing changes while it serves. */}}
{{- $build := dict
    "root" $ "component" "build" "values" (dict "pod" $own.pod)
    "args" (list "models" "triton" (print "--device=" $own.device) "--out=/repository") }}
{{- include "ecgscreen.begin" $build }}
{{- include "ecgscreen.models" $build }}
{{- include "ecgscreen.mount" (list $build "repository" "/repository" $repository "writable") }}

{{- /*
A worker looks Triton's name up again only when a connection ends, so Triton ends each after
10 s; calls in flight may finish. New pods are found in that way. A stopping pod goes on serving
until the DNS has forgotten it and every worker has looked again.
*/}}
{{- $part := dict
    "root" $ "component" "triton" "values" $own "init" (list $build)
    "image" .Values.images.triton "command" (list "tritonserver") "resources" (deepCopy $own.resources)
    "replicas" $own.replicas "autoscaled" $own.autoscaling.enabled "noSurge" (not $own.surge)
    "startSeconds" 1200 "drainSeconds" (add $own.dnsCacheSeconds 20) "stopSeconds" 40
    "args" (list
      "--model-repository=/repository"
      "--grpc-address=0.0.0.0" (printf "--grpc-port=%d" $port)
      "--grpc-max-connection-age=10000" "--grpc-max-connection-age-grace=90000"
      "--metrics-address=0.0.0.0" "--metrics-port=8002"
      "--http-address=127.0.0.1" "--http-port=8000"
      "--exit-timeout-secs=30") }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.mount" (list $part "repository" "/repository" $repository "writable") }}
{{- include "ecgscreen.mount" (list $part "shm" "/dev/shm" (dict "emptyDir" (dict "medium" "Memory")) "writable") }}
{{- $_ := set $part.podAnnotations "ecgscreen/models-revision" (toString .Values.models.revision) }}
{{- $clients := include "ecgscreen.podsOf" (list $ (list "score" "decide" "console" "doctor")) | fromJson }}
{{- include "ecgscreen.listen" (list $part "grpc" $port (list (dict "podSelector" $clients))) }}
{{- include "ecgscreen.listen" (list $part "metrics" 8002 .Values.networkPolicy.metricsFrom) }}

{{- /* Triton's HTTP port has neither TLS nor a login, so it is asked from within the pod. */}}
{{- range $probe := list "live" "ready" }}
  {{- $ask := printf "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/v2/health/%s'); exit(c.getresponse().status != 200)" $probe }}
  {{- $_ = set $part $probe (dict "exec" (dict "command" (list "python3" "-I" "-c" $ask))) }}
{{- end }}

{{- if eq $own.device "cpu" }}
  {{- /* Or NVIDIA's image would be given every GPU of a node that has some. */}}
  {{- $_ = set $part.env "NVIDIA_VISIBLE_DEVICES" "void" }}
  {{- include "ecgscreen.add" (list $part "args" (list "--allow-gpu-metrics=false")) }}
{{- else }}
  {{- /* TF32 is a reduced precision, and no check covers it. */}}
  {{- $_ = set $part.env "NVIDIA_TF32_OVERRIDE" "0" }}
  {{- $_ = merge $part.resources (dict "limits" (dict $own.gpuResource 1)) }}
{{- end }}

{{- if $own.tls.enabled }}
  {{- $identity := merge (deepCopy $own.tls.identity) (dict "cert" "tls.crt" "key" "tls.key") }}
  {{- $ca := include "ecgscreen.tritonCa" $ | fromJson }}
  {{- include "ecgscreen.add" (list $part "args" (list
      (empty $own.tls.clientIdentity | ternary "--grpc-use-ssl=true" "--grpc-use-ssl-mutual=true")
      (print "--grpc-server-cert=" (include "ecgscreen.secretPath" (list $part "cert" $identity.secret $identity.cert)))
      (print "--grpc-server-key=" (include "ecgscreen.secretPath" (list $part "key" $identity.secret $identity.key)))
      (print "--grpc-root-cert=" (include "ecgscreen.secretPath" (list $part "ca" $ca.secret $ca.key))))) }}
{{- end }}
{{- include "ecgscreen.deployment" $part }}
---
apiVersion: v1
kind: Service
{{ include "ecgscreen.metadata" $part }}
spec:
  # Headless, so that a worker spreads its calls over every pod.
  clusterIP: None
  selector: {{ toJson $part.selector }}
  ports:
    - { name: grpc, port: {{ $port }}, targetPort: grpc, protocol: TCP }

{{- if $part.autoscaled }}
{{- $prometheus := $own.autoscaling.prometheus }}
{{- $pods := printf `job="triton",namespace="%s",pod=~"%s-.+"` .Release.Namespace $part.name }}
{{- /* With no metrics KEDA reports a fault, and the number of pods stays as it is. */}}
{{- $trigger := dict "type" "prometheus" "metricType" "AverageValue" "metadata" (dict
    "serverAddress" $prometheus.url
    "query" (printf "sum(rate(nv_inference_queue_duration_us{%s}[2m])) / 1e6" $pods)
    "threshold" (toJson $own.autoscaling.queueTime)
    "ignoreNullValues" "false") }}
{{- with $prometheus.authentication }}{{ $_ = set $trigger "authenticationRef" (dict "name" .) }}{{ end }}
{{- with $prometheus.authModes }}{{ $_ = set $trigger.metadata "authModes" . }}{{ end }}
{{- include "ecgscreen.scaledObject" (list $part $own.autoscaling.maxReplicas (list $trigger)) }}
{{- end }}
