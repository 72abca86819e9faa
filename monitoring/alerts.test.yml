# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: A replica stops answering
    interval: 1m
    input_series:
      - series: 'up{job="classmark", instance="a"}'
        values: 1x5 0x10
    alert_rule_test:
      - {alertname: ClassmarkDown, eval_time: 7m, exp_alerts: []}
      - alertname: ClassmarkDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: classmark, instance: a}
            exp_annotations:
              summary: A replica cannot be scraped, or there is none.

  - name: No replica is left
    interval: 1m
    input_series:
      - series: 'up{job="other"}'
        values: 1x10
    alert_rule_test:
      - alertname: ClassmarkDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: classmark}
            exp_annotations:
              summary: A replica cannot be scraped, or there is none.

  - name: One replica has no model
    interval: 1m
    input_series:
      - series: 'classmark_workers{instance="a"}'
        values: 2x20
      - series: 'classmark_workers{instance="b"}'
        values: 2x20
      - series: 'classmark_version_loaded{model="joy", version="1", instance="b"}'
        values: 2x20
    alert_rule_test:
      - {alertname: ClassmarkNoModels, eval_time: 5m, exp_alerts: []}
      - alertname: ClassmarkNoModels
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a has no model loaded.

  - name: Failures count by route, and neither callers' mistakes nor probes do
    interval: 1m
    input_series:
      - series: 'classmark_requests_total{route="/predict", status="200"}'
        values: 0+10000x20
      - series: 'classmark_requests_total{route="/predict", status="422"}'
        values: 0+5000x20
      - series: 'classmark_requests_total{route="/predict", status="500"}'
        values: 0+1x20
      - series: 'classmark_requests_total{route="/readyz", status="503"}'
        values: 0+6x20
      - series: 'classmark_requests_total{route="/feedback", status="201"}'
        values: 0+90x20
      - series: 'classmark_requests_total{route="/feedback", status="503"}'
        values: 0+10x20
    alert_rule_test:
      - {alertname: ClassmarkErrors, eval_time: 3m, exp_alerts: []}
      - alertname: ClassmarkErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, route: /feedback}
            exp_annotations:
              summary: Over 1% of requests to /feedback fail.

  - name: Predictions slow down
    interval: 1m
    input_series:
      - series: 'classmark_request_duration_seconds_bucket{route="/predict", le="1.0"}'
        values: 0+100x20 2090+90x20
      - series: 'classmark_request_duration_seconds_bucket{route="/predict", le="2.5"}'
        values: 0+100x41
      - series: 'classmark_request_duration_seconds_bucket{route="/predict", le="+Inf"}'
        values: 0+100x41
    alert_rule_test:
      - {alertname: ClassmarkSlow, eval_time: 20m, exp_alerts: []}
      - alertname: ClassmarkSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 1% of predictions take more than a second.

  - name: Shedding lasts on one replica, and is a single burst on the other
    interval: 1m
    input_series:
      - series: 'classmark_shed_total{instance="a"}'
        values: 0+5x20
      - series: 'classmark_shed_total{instance="b"}'
        values: 0x12 500x8
    alert_rule_test:
      - alertname: ClassmarkOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a is shedding requests. Add replicas.

  - name: The registry blinks, then goes
    interval: 1m
    input_series:
      - series: 'classmark_registry_up{instance="a"}'
        values: 1 0 0 1x5 0x10
    alert_rule_test:
      - {alertname: ClassmarkRegistryUnreachable, eval_time: 7m, exp_alerts: []}
      - alertname: ClassmarkRegistryUnreachable
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a cannot read the registry, so it misses promotions.

  - name: A version keeps failing to load
    interval: 1m
    input_series:
      - series: 'classmark_load_failures_total{model="joy"}'
        values: 0+12x20
      - series: 'classmark_load_failures_total{model="mended"}'
        values: 3x20
    alert_rule_test:
      - alertname: ClassmarkLoadFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, model: joy}
            exp_annotations:
              summary: A version of joy cannot be loaded. The log says why.

  - name: Drift needs both a shift and enough texts
    interval: 5m
    input_series:
      - series: 'classmark_predicted_labels_total{model="shifted", version="1", label="a"}'
        values: 0+900x30
      - series: 'classmark_predicted_labels_total{model="shifted", version="1", label="b"}'
        values: 0+100x30
      - series: 'classmark_confidence_count{model="shifted", version="1"}'
        values: 0+1000x30
      - series: 'classmark_training_share{model="shifted", version="1", label="a"}'
        values: 0.5x30
      - series: 'classmark_training_share{model="shifted", version="1", label="b"}'
        values: 0.5x30
      - series: 'classmark_predicted_labels_total{model="steady", version="1", label="a"}'
        values: 0+520x30
      - series: 'classmark_predicted_labels_total{model="steady", version="1", label="b"}'
        values: 0+480x30
      - series: 'classmark_confidence_count{model="steady", version="1"}'
        values: 0+1000x30
      - series: 'classmark_training_share{model="steady", version="1", label="a"}'
        values: 0.5x30
      - series: 'classmark_training_share{model="steady", version="1", label="b"}'
        values: 0.5x30
      - series: 'classmark_predicted_labels_total{model="quiet", version="1", label="a"}'
        values: 0+9x30
      - series: 'classmark_predicted_labels_total{model="quiet", version="1", label="b"}'
        values: 0+1x30
      - series: 'classmark_confidence_count{model="quiet", version="1"}'
        values: 0+10x30
      - series: 'classmark_training_share{model="quiet", version="1", label="a"}'
        values: 0.5x30
      - series: 'classmark_training_share{model="quiet", version="1", label="b"}'
        values: 0.5x30
    alert_rule_test:
      - {alertname: ClassmarkLabelDrift, eval_time: 30m, exp_alerts: []}
      - alertname: ClassmarkLabelDrift
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: info, model: shifted, version: "1"}
            exp_annotations:
              summary: shifted@1 predicts other labels than it was trained on.
    promql_expr_test:
      - expr: round(classmark:label_drift:distance1h{model="shifted"}, 0.25 / 16)
        eval_time: 2h
        exp_samples:
          - {labels: '{model="shifted", version="1"}', value: 0.40625}  # 0.4, to the nearest 64th.

  - name: Rates that rise are reported, and rates that were always high are not
    interval: 5m
    input_series:
      - series: 'classmark_confidence_count{model="rising", version="1"}'
        values: 0+1000x79
      - series: 'classmark_words_total{model="rising", version="1"}'
        values: 0+1000x79
      - series: 'classmark_reviews_total{model="rising", version="1"}'
        values: 0+100x48 5400+600x30
      - series: 'classmark_unknown_words_total{model="rising", version="1"}'
        values: 0+100x48 5400+600x30
      - series: 'classmark_confidence_count{model="high", version="1"}'
        values: 0+1000x79
      - series: 'classmark_words_total{model="high", version="1"}'
        values: 0+1000x79
      - series: 'classmark_reviews_total{model="high", version="1"}'
        values: 0+600x79
      - series: 'classmark_unknown_words_total{model="high", version="1"}'
        values: 0+600x79
    alert_rule_test:
      - {alertname: ClassmarkReviewsRising, eval_time: 4h, exp_alerts: []}
      - {alertname: ClassmarkUnknownWordsRising, eval_time: 4h, exp_alerts: []}
      - alertname: ClassmarkReviewsRising
        eval_time: 5h30m
        exp_alerts:
          - exp_labels: {severity: warning, model: rising, version: "1"}
            exp_annotations:
              summary: rising@1 sends more texts to review than it did.
      - alertname: ClassmarkUnknownWordsRising
        eval_time: 5h30m
        exp_alerts:
          - exp_labels: {severity: warning, model: rising, version: "1"}
            exp_annotations:
              summary: rising@1 meets more unknown words than it did.

  - name: A fifth of one model's traffic turns unfamiliar
    interval: 5m
    input_series:
      - series: 'classmark_confidence_count{model="router", version="1"}'
        values: 0+100x48
      - series: 'classmark_unfamiliar_total{model="router", version="1"}'
        values: 0+2x24 66+18x23
      - series: 'classmark_unlabelled_total{model="router", version="1"}'
        values: 0+1x48
    alert_rule_test:
      - {alertname: ClassmarkUnfamiliarTexts, eval_time: 2h, exp_alerts: []}
      - alertname: ClassmarkUnfamiliarTexts
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, model: router, version: "1"}
            exp_annotations:
              summary: Over 10% of the texts for router@1 are unfamiliar to it.

  - name: Retraining stops, or never starts
    interval: 5m
    input_series:
      - series: 'classmark_last_retraining_timestamp_seconds{model="stopped"}'
        values: 0x600
      - series: 'classmark_last_retraining_timestamp_seconds{model="fresh"}'
        values: 0+300x600
      - series: 'classmark_feedback_total{model="fresh"}'
        values: 0+1x600
      - series: 'classmark_feedback_total{model="never"}'
        values: 0+1x600
      - series: 'classmark_feedback_total{model="idle"}'
        values: 0x600
    alert_rule_test:
      - {alertname: ClassmarkRetrainingStale, eval_time: 47h, exp_alerts: []}
      - {alertname: ClassmarkNeverRetrained, eval_time: 47h, exp_alerts: []}
      - alertname: ClassmarkRetrainingStale
        eval_time: 49h
        exp_alerts:
          - exp_labels: {severity: warning, model: stopped}
            exp_annotations:
              summary: No retraining of stopped has run to its end for two days.
      - alertname: ClassmarkNeverRetrained
        eval_time: 49h
        exp_alerts:
          - exp_labels: {severity: warning, model: never}
            exp_annotations:
              summary: never gets feedback, but has never been retrained.
