groups:
  - name: classmark-models
    rules:
      - record: classmark:texts:increase1h
        expr: sum by (model, version) (increase(classmark_confidence_count[1h]))
      - record: classmark:label_share:ratio1h
        expr: |
          sum by (model, version, label) (rate(classmark_predicted_labels_total[1h]))
          / ignoring (label) group_left ()
          (sum by (model, version) (rate(classmark_predicted_labels_total[1h])) > 0)
      # Total variation distance: the share of predictions that would have to change label.
      - record: classmark:label_drift:distance1h
        expr: |
          sum by (model, version) (
            abs(classmark:label_share:ratio1h - max by (model, version, label) (classmark_training_share))
          ) / 2
      - record: classmark:review:ratio1h
        expr: |
          sum by (model, version) (increase(classmark_reviews_total[1h])) / (classmark:texts:increase1h > 0)
      - record: classmark:unfamiliar:ratio1h
        expr: |
          sum by (model, version) (
            increase(classmark_unfamiliar_total[1h]) + increase(classmark_unlabelled_total[1h])
          ) / (classmark:texts:increase1h > 0)
      - record: classmark:unknown_words:ratio1h
        expr: |
          sum by (model, version) (rate(classmark_unknown_words_total[1h]))
          / (sum by (model, version) (rate(classmark_words_total[1h])) > 0)

      - alert: ClassmarkLabelDrift
        expr: classmark:label_drift:distance1h > 0.25 and classmark:texts:increase1h > 1000
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.model }}@{{ $labels.version }} predicts other labels than it was trained on."
      # Training sets each model's limits so that at most about 2% of ordinary texts are unfamiliar.
      - alert: ClassmarkUnfamiliarTexts
        expr: classmark:unfamiliar:ratio1h > 0.1 and classmark:texts:increase1h > 200
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of the texts for {{ $labels.model }}@{{ $labels.version }} are unfamiliar to it."
      # Models differ in their usual rates, so these two compare each with its own past.
      - alert: ClassmarkReviewsRising
        expr: |
          classmark:review:ratio1h > on (model) group_left ()
          0.1 + avg by (model) (avg_over_time(classmark:review:ratio1h[1d] offset 2h))
          and classmark:texts:increase1h > 1000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }}@{{ $labels.version }} sends more texts to review than it did."
      - alert: ClassmarkUnknownWordsRising
        expr: |
          classmark:unknown_words:ratio1h > on (model) group_left ()
          0.1 + avg by (model) (avg_over_time(classmark:unknown_words:ratio1h[1d] offset 2h))
          and classmark:texts:increase1h > 1000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }}@{{ $labels.version }} meets more unknown words than it did."
      - alert: ClassmarkRetrainingStale
        expr: time() - max by (model) (classmark_last_retraining_timestamp_seconds) > 2 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No retraining of {{ $labels.model }} has run to its end for two days."
      - alert: ClassmarkNeverRetrained
        expr: |
          sum by (model) (increase(classmark_feedback_total[3d])) > 0
          unless on (model) classmark_last_retraining_timestamp_seconds
        for: 2d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} gets feedback, but has never been retrained."

  - name: classmark-service
    rules:
      - alert: ClassmarkDown
        expr: up{job="classmark"} == 0 or absent(up{job="classmark"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot be scraped, or there is none.
      - alert: ClassmarkNoModels
        expr: classmark_workers unless on (job, instance) classmark_version_loaded > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no model loaded."
      - alert: ClassmarkErrors
        expr: |
          sum by (route) (rate(classmark_requests_total{status=~"5..", route!="/readyz"}[5m]))
          / sum by (route) (rate(classmark_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of requests to {{ $labels.route }} fail."
      - alert: ClassmarkSlow
        expr: |
          histogram_quantile(0.99,
            sum by (le) (rate(classmark_request_duration_seconds_bucket{route="/predict"}[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of predictions take more than a second.
      - alert: ClassmarkOverloaded
        expr: rate(classmark_shed_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is shedding requests. Add replicas."
      - alert: ClassmarkRegistryUnreachable
        expr: classmark_registry_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the registry, so it misses promotions."
      - alert: ClassmarkLoadFailing
        expr: sum by (model) (rate(classmark_load_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A version of {{ $labels.model }} cannot be loaded. The log says why."
