# Each alert has an entry of its name in docs/runbook.md.
# critical: alerts are not reaching clinicians, or data is at risk. warning: for the next working day.
# `increase` misses the first count of a new series, so `x unless x offset w` stands in for those.
groups:
  - name: ecgscreen-service
    rules:
      - alert: EcgscreenNoWorker
        expr: |
          absent(up{job="ecgscreen", component="score"})
          or absent(up{job="ecgscreen", component="decide"})
          or (
            count by (namespace, component) (max_over_time(up{job="ecgscreen"}[1d]))
            unless count by (namespace, component) (up{job="ecgscreen"} == 1)
          ) or (
            count by (namespace, component, app) (max_over_time(ecgscreen_lag_seconds{app=~"deliver-.*"}[1d]))
            unless on (namespace, app) ecgscreen_lag_seconds
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.component }} process is running, or none is scraped. {{ $labels.app }}"
      - alert: EcgscreenRestarting
        expr: changes(process_start_time_seconds{job="ecgscreen"}[1h]) >= 3 or up{job="ecgscreen"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting, or is down."
      - alert: EcgscreenOutage
        expr: max by (namespace, service) (ecgscreen_outage{service!="ehr"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "ecgscreen is waiting for {{ $labels.service }}."
      - alert: EcgscreenLagging
        expr: max by (namespace, app, topic) (ecgscreen_lag_seconds) > 15 * 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} is {{ $value | humanizeDuration }} behind in {{ $labels.topic }}."
      - alert: EcgscreenLagNearRetention
        expr: |
          max by (namespace, app, topic) (ecgscreen_lag_seconds)
          > on (namespace, topic) group_left ()
          0.5 * min by (namespace, topic) (ecgscreen_retention_seconds)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Unread records of {{ $labels.topic }} are over halfway to expiry."
      - alert: EcgscreenRecordsExpired
        expr: time() - max by (namespace, topic) (max_over_time(ecgscreen_expired_timestamp_seconds[1d])) < 86400
        labels: {severity: critical}
        annotations:
          summary: "Records of {{ $labels.topic }} expired unread."
      - alert: EcgscreenPartitionStuck
        expr: |
          max by (namespace, app, topic, partition) (ecgscreen_stuck_seconds{app!~"deliver-.*"}) > 10 * 60
          unless on (namespace) ecgscreen_outage{service!="ehr"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.app }} finishes nothing in partition {{ $labels.partition }} of {{ $labels.topic }}."
      - alert: EcgscreenTickStuck
        expr: |
          time() - min by (namespace) (max by (namespace, partition) (ecgscreen_log_timestamp_seconds)) > 15 * 60
          or (count by (namespace) (up{job="ecgscreen", component="decide"} == 1)
              unless on (namespace) ecgscreen_log_timestamp_seconds)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Time stands still in the log, so no alert becomes unanswered."
      - alert: EcgscreenCrowdedId
        expr: sum by (namespace) (increase(ecgscreen_crowded_decisions_total[1d])) > 0
        labels: {severity: warning}
        annotations:
          summary: "One patient id has over 1,000 records. Many people may share it."
      - alert: EcgscreenArchiveBehind
        expr: |
          ecgscreen_archive_interval_seconds > 0
          and time() - ecgscreen_archived_timestamp_seconds > ecgscreen_archive_interval_seconds + 86400
        labels: {severity: warning}
        annotations:
          summary: "The archive is over a day behind."

  - name: ecgscreen-feeds
    interval: 1m
    rules:
      - alert: EcgscreenFeedQuiet
        expr: |
          sum by (namespace, topic) (increase(ecgscreen_records_total{topic=~"ecg.recordings|lab.results"}[1h])) == 0
        for: 23h
        labels: {severity: critical}
        annotations:
          summary: "Nothing has come on {{ $labels.topic }} for a day."
      - alert: EcgscreenNoTsh
        expr: |
          sum by (namespace) (increase(ecgscreen_results_total{analyte="tsh"}[3d])) == 0
          and sum by (namespace) (increase(ecgscreen_records_total{topic="lab.results"}[3d])) >= 100
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: "The lab sends results, but none has been read as a TSH for three days."
      - alert: EcgscreenCartQuiet
        # A busy cart is compared with the same day last week, so that weekends raise nothing.
        expr: |
          (
            sum by (namespace, cart) (increase(ecgscreen_recordings_total[1d] offset 1w)) >= 10
            unless on (namespace, cart) max_over_time(ecgscreen_cart_seen_timestamp_seconds[1d]) > time() - 86400
          ) or (
            sum by (namespace, cart) (increase(ecgscreen_recordings_total[1w] offset 1w)) >= 7
            unless on (namespace, cart) max_over_time(ecgscreen_cart_seen_timestamp_seconds[1w]) > time() - 7 * 86400
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Cart {{ $labels.cart }} has gone quiet."
      - alert: EcgscreenCartClock
        expr: |
          sum by (namespace, cart, dated) (
            (ecgscreen_suspect_clock_total unless ecgscreen_suspect_clock_total offset 1d)
            or increase(ecgscreen_suspect_clock_total[1d])
          ) >= 2
        labels: {severity: warning}
        annotations:
          summary: "Cart {{ $labels.cart }} dates its ECGs as {{ $labels.dated }}."
      - record: ecgscreen:rejects:increase6h
        expr: |
          sum by (namespace, cart, reason) (
            (ecgscreen_rejects_total unless ecgscreen_rejects_total offset 6h)
            or increase(ecgscreen_rejects_total[6h])
          )
      - alert: EcgscreenRejectsRising
        # Over three times the week's mean, or most of what a cart sends.
        expr: |
          ecgscreen:rejects:increase6h >= 5
          unless (
            ecgscreen:rejects:increase6h <= 3 * avg_over_time(ecgscreen:rejects:increase6h[1w] offset 6h)
            unless ecgscreen:rejects:increase6h{cart!="unknown"} > on (namespace, cart) group_left ()
              0.5 * sum by (namespace, cart) (increase(ecgscreen_recordings_total[6h]))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Rejects for {{ $labels.reason }} have risen, from cart {{ $labels.cart }}."
      - alert: EcgscreenGatewayRefusing
        expr: |
          sum by (namespace, via) (
            (ecgscreen_received_total{answer!="accepted"} unless ecgscreen_received_total offset 1h)
            or increase(ecgscreen_received_total{answer!="accepted"}[1h])
          ) >= 10
          or sum by (namespace, via) (increase(ecgscreen_turned_away_total{why!="idle"}[1h])) >= 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.via }} gateway is turning senders away."

  - name: ecgscreen-delivery
    rules:
      - alert: EcgscreenEhrAway
        expr: max by (namespace, component) (ecgscreen_outage{service="ehr"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.component }} cannot reach the EHR."
      - alert: EcgscreenAlertsWaiting
        expr: max by (namespace, app) (ecgscreen_lag_seconds{app=~"deliver-.*"}) > 30 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts have waited {{ $value | humanizeDuration }} for {{ $labels.app }}."
      - alert: EcgscreenAlertsRefused
        expr: max by (namespace, destination) (ecgscreen_undelivered) > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.destination }} has not taken {{ $value }} alerts."
      - alert: EcgscreenDeliveryPaused
        expr: max by (namespace, destination) (ecgscreen_paused) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "Delivery to {{ $labels.destination }} is still paused."

  - name: ecgscreen-models
    interval: 1m
    rules:
      - alert: EcgscreenModelsStale
        expr: max by (namespace) (ecgscreen_models_stale) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workers cannot follow the models folder, and keep their old models."
      - record: ecgscreen:scored:increase7d
        expr: sum by (namespace, name) (increase(ecgscreen_score_count[7d]))
      - record: ecgscreen:over_point:increase7d
        expr: sum by (namespace, name, point) (increase(ecgscreen_over_point_total[7d]))
      - record: ecgscreen:over_point:expected7d
        expr: |
          max by (namespace, name, point) (ecgscreen_card_over_point_ratio)
          * on (namespace, name) group_left () ecgscreen:scored:increase7d
      - record: ecgscreen:alert_changes:increase7d
        expr: sum by (namespace, name, to) (increase(ecgscreen_alert_changes_total[7d]))
      - alert: EcgscreenScoreDrift
        # The odds of passing an operating point have doubled or halved (ln 2), and not by chance.
        expr: |
          abs(
            ln(ecgscreen:over_point:increase7d / ecgscreen:over_point:expected7d)
            - ln(
              (ecgscreen:scored:increase7d - on (namespace, name) group_right () ecgscreen:over_point:increase7d)
              / (ecgscreen:scored:increase7d - on (namespace, name) group_right () ecgscreen:over_point:expected7d)
            )
          ) > 0.693
          and abs(ecgscreen:over_point:increase7d - ecgscreen:over_point:expected7d)
            > 4 * sqrt(clamp_min(ecgscreen:over_point:expected7d, 4))
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The scores of {{ $labels.name }} have drifted from its card, at {{ $labels.point }}."
      - alert: EcgscreenAlertRateDrift
        # Cool-downs and eligibility only take away, so the lower bound is the wider.
        expr: |
          (
            ecgscreen:over_point:expected7d{point="threshold"} >= 20
            and on (namespace, name) ecgscreen_model{status="live", name!~"mortality-.*"}
          ) unless on (namespace, name) (
            ecgscreen:alert_changes:increase7d{to="raised"}
            / on (namespace, name) ecgscreen:over_point:expected7d{point="threshold"} > 0.25 < 2
          )
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} alerts far more or less often than its card says."
      - alert: EcgscreenFewConfirmed
        expr: |
          sum by (namespace, name) (increase(ecgscreen_alert_changes_total{to="confirmed"}[14d]))
          / (sum by (namespace, name) (increase(ecgscreen_alert_changes_total{to=~"confirmed|refuted"}[14d])) >= 60)
          < 0.05
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "A TSH confirms only {{ $value | humanizePercentage }} of the tested alerts of {{ $labels.name }}."
      - alert: EcgscreenManyUnanswered
        # An alert takes four days to become unanswered.
        expr: |
          ecgscreen:alert_changes:increase7d{to="unanswered"}
          / on (namespace, name) (ecgscreen:alert_changes:increase7d{to="raised"} offset 4d >= 10)
          > 0.5
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the alerts of {{ $labels.name }} get no TSH in time."
