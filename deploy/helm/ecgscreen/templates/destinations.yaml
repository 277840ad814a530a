{{- range $name, $own := .Values.destinations }}
{{- $part := dict "root" $ "component" "deliver" "key" $name "values" $own "args" (list "deliver") "alone" true }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.kafka" $part }}
{{- include "ecgscreen.health" $part }}
{{- include "ecgscreen.options" (list $part (dict
    "name" $name "to-mllp" .mllp "to-fhir" .fhir "to-webhook" .webhook
    "for-tests" .forTests "id-digits" .idDigits "since" .since "retry-seconds" .retrySeconds
    "facility" .facility "receiving-application" .receivingApplication "receiving-facility" .receivingFacility
    "risk-assessment" .riskAssessment)) }}
{{- include "ecgscreen.repeat" (list $part "issuer" .issuers) }}
{{- include "ecgscreen.certificates" (list $part "tls" .tls) }}
{{- include "ecgscreen.secretOption" (list $part "secret-file" .signingKey "signing-key") }}
{{- include "ecgscreen.oauth" (list $part .) }}
{{- /* Only on request, since its alerts then wait whenever the claim's storage does. */}}
{{- if .quotePpv }}{{ include "ecgscreen.models" $part }}{{ end }}
{{- if .attachPdf }}
  {{- include "ecgscreen.options" (list $part (dict "attach-pdf" true "pdf-to" .pdfTo "timezone" $.Values.timezone)) }}
  {{- /* Under an option of its own, which only the process that makes the PDFs reads. */}}
  {{- with $.Values.models.claim }}
    {{- include "ecgscreen.mount" (list $part "models" "/models" (dict "persistentVolumeClaim" (dict "claimName" . "readOnly" true)) "read-only") }}
    {{- include "ecgscreen.options" (list $part (dict "pdf-models" "/models")) }}
  {{- end }}
{{- end }}
{{- include "ecgscreen.reach" (list $part .egress (list .mllp .fhir .webhook .pdfTo (.oauth).tokenUrl)) }}
{{- include "ecgscreen.deployment" $part }}
{{- end }}
