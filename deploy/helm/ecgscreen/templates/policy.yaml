{{- $part := dict "root" $ "component" "policy" }}
{{- include "ecgscreen.begin" $part }}
{{- include "ecgscreen.policyMap" $part }}
