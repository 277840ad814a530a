{{/*
A part is a dictionary that describes one container and its pod. A template starts one with
`root` and `component`, and with `key` and `values` if it has them. The helpers in this file and
in _settings.tpl fill it in, and print nothing. Those in _pod.tpl and _objects.tpl print it.
*/}}
{{- define "ecgscreen.begin" -}}
  {{- $all := .root.Values -}}
  {{- $own := .values | default dict -}}
  {{- $name := list .root.Release.Name .component .key | compact | join "-" -}}
  {{- /* Kubernetes adds 11 characters to a StatefulSet's name, for a label of at most 63. */ -}}
  {{- if gt (len $name) 52 -}}
    {{- fail (printf "The name %s is over 52 characters. Shorten it, or the release's." $name) -}}
  {{- end -}}
  {{- $selector := dict
      "app.kubernetes.io/name" "ecgscreen"
      "app.kubernetes.io/instance" .root.Release.Name
      "app.kubernetes.io/component" .component -}}
  {{- with .key }}{{ $_ := set $selector "ecgscreen/name" . }}{{ end -}}
  {{- $pod := deepCopy $all.pod -}}
  {{- range $key, $value := $own.pod }}{{ $_ := set $pod $key $value }}{{ end -}}
  {{- $resources := mergeOverwrite (deepCopy $all.resources) (deepCopy ($own.resources | default dict)) -}}
  {{- $defaults := dict
      "name" $name "selector" $selector "pod" $pod "resources" $resources
      "image" $all.images.ecgscreen "command" (list "ecgscreen") "replicas" 1
      "stopped" (and $all.stopped (has .component (list "score" "decide" "deliver" "archive"))) -}}
  {{- range $key, $value := $defaults -}}
    {{- if not (hasKey $ $key) }}{{ $_ := set $ $key $value }}{{ end -}}
  {{- end -}}
  {{- range list "env" "secrets" "volumes" "mounts" "ports" "podAnnotations" }}{{ $_ := set $ . dict }}{{ end -}}
  {{- range list "ingress" "egress" }}{{ $_ := set $ . list }}{{ end -}}
  {{- include "ecgscreen.mount" (list . "tmp" "/tmp" (dict "emptyDir" dict) "writable") -}}
{{- end }}

{{/* Takes a part, the name of one of its lists, and a list of what to add to it. */}}
{{- define "ecgscreen.add" -}}
  {{- $part := index . 0 -}}
  {{- $_ := set $part (index . 1) (concat (get $part (index . 1)) (index . 2)) -}}
{{- end }}

{{/* Takes a part, a volume's name, a path, its source, and "writable" or "read-only". */}}
{{- define "ecgscreen.mount" -}}
  {{- $part := index . 0 -}}
  {{- $_ := set $part.volumes (index . 1) (index . 3) -}}
  {{- $_ = set $part.mounts (index . 1) (dict "mountPath" (index . 2) "readOnly" (ne (index . 4) "writable")) -}}
{{- end }}

{{/* Takes a part, and options by name. Each that is given becomes a variable; 0 is given. */}}
{{- define "ecgscreen.options" -}}
  {{- $part := index . 0 -}}
  {{- range $option, $value := index . 1 -}}
    {{- if not (has (toJson $value) (list "null" "false" `""`)) -}}
      {{- $text := kindIs "string" $value | ternary $value (toJson $value) -}}
      {{- $_ := set $part.env (printf "ECGSCREEN_%s" ($option | upper | replace "-" "_")) $text -}}
    {{- end -}}
  {{- end -}}
{{- end }}

{{/* Takes a part, an option and its values. As arguments, since a variable is split at spaces. */}}
{{- define "ecgscreen.repeat" -}}
  {{- range index . 2 -}}
    {{- include "ecgscreen.add" (list (index $ 0) "args" (list (printf "--%s=%s" (index $ 1) .))) -}}
  {{- end -}}
{{- end }}

{{- define "ecgscreen.secretsFolder" }}/etc/ecgscreen/secrets{{ end }}

{{/* Takes a part, a file's name, a Secret's name and one of its keys. Prints the file's path. */}}
{{- define "ecgscreen.secretPath" -}}
  {{- $_ := set (index . 0).secrets (index . 1) (dict "name" (index . 2) "key" (index . 3)) -}}
  {{- include "ecgscreen.secretsFolder" . }}/{{ index . 1 -}}
{{- end }}

{{/* Takes a part, an option that names a file, a reference if there is one, and its usual key. */}}
{{- define "ecgscreen.secretOption" -}}
  {{- $part := index . 0 }}{{ $option := index . 1 }}{{ $usualKey := index . 3 -}}
  {{- with index . 2 -}}
    {{- $path := include "ecgscreen.secretPath" (list $part $option .secret (.key | default $usualKey)) -}}
    {{- include "ecgscreen.options" (list $part (dict $option $path)) -}}
  {{- end -}}
{{- end }}

{{/* Takes a part, the first word of three options, and a `tls` with `ca` and `identity`. */}}
{{- define "ecgscreen.certificates" -}}
  {{- $part := index . 0 }}{{ $word := index . 1 }}{{ $tls := index . 2 | default dict -}}
  {{- include "ecgscreen.secretOption" (list $part (print $word "-ca") $tls.ca "ca.crt") -}}
  {{- with $tls.identity -}}
    {{- include "ecgscreen.secretOption" (list $part (print $word "-cert") (dict "secret" .secret "key" .cert) "tls.crt") -}}
    {{- include "ecgscreen.secretOption" (list $part (print $word "-key") . "tls.key") -}}
  {{- end -}}
{{- end }}

{{/* Takes a part, a site's own egress rules, and the addresses whose ports to open without any. */}}
{{- define "ecgscreen.reach" -}}
  {{- $rules := index . 1 -}}
  {{- if not $rules -}}
    {{- $ports := list -}}
    {{- range index . 2 | compact -}}
      {{- $host := regexReplaceAll "^[a-z]+://|[/?#].*" . "" -}}
      {{- $port := regexFind ":[0-9]+$" $host | trimPrefix ":" | default (hasPrefix "http:" . | ternary "80" "443") -}}
      {{- $ports = append $ports (dict "protocol" "TCP" "port" (atoi $port)) -}}
    {{- end -}}
    {{- $rules = list (dict "ports" (uniq $ports)) -}}
  {{- end -}}
  {{- include "ecgscreen.add" (list (index . 0) "egress" $rules) -}}
{{- end }}

{{/* Takes a part, a port's name and number, and who may connect to it; nobody named is anyone. */}}
{{- define "ecgscreen.listen" -}}
  {{- $part := index . 0 -}}
  {{- $_ := set $part.ports (index . 1) (index . 2) -}}
  {{- $rule := dict "ports" (list (dict "protocol" "TCP" "port" (index . 2))) -}}
  {{- with index . 3 }}{{ $_ = set $rule "from" . }}{{ end -}}
  {{- include "ecgscreen.add" (list $part "ingress" (list $rule)) -}}
{{- end }}

{{/* Takes the root and a list of components. Prints, as JSON, a selector of their pods. */}}
{{- define "ecgscreen.podsOf" -}}
  {{- $labels := dict "app.kubernetes.io/name" "ecgscreen" "app.kubernetes.io/instance" (index . 0).Release.Name -}}
  {{- $among := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (index . 1) -}}
  {{- dict "matchLabels" $labels "matchExpressions" (list $among) | toJson -}}
{{- end }}
