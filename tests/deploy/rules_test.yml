rule_files: [../../deploy/prometheus/rules.yml]

tests:
  - name: HubbubDown and HubbubBlind fire only after 2 minutes
    interval: 1m
    input_series:
      - {series: 'up{job="hubbub",instance="console"}', values: 1 0 1 1 0 0 0 0}
      - {series: 'hubbub_ready{job="hubbub"}', values: 1 0 1 1 0 0 0 0}
    alert_rule_test:
      - {eval_time: 3m, alertname: HubbubDown}
      - {eval_time: 3m, alertname: HubbubBlind}
      - eval_time: 7m
        alertname: HubbubDown
        exp_alerts:
          - exp_labels: {severity: critical, job: hubbub, instance: console}
            exp_annotations: {summary: console does not answer.}
      - eval_time: 7m
        alertname: HubbubBlind
        exp_alerts:
          - exp_labels: {severity: critical, job: hubbub}
            exp_annotations: {summary: A source is down or the monitor is stuck. /readyz says which.}

  - name: HubbubNoWorkers fires after the last worker exits
    interval: 1m
    input_series:
      - {series: 'hubbub_consumer_lag_records{job="hubbub",topic="r"}', values: 0x10}
      - {series: 'hubbub_consumer_lag_records{job="hubbub-workers",topic="e"}', values: 0x4 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: HubbubNoWorkers}
      - eval_time: 9m
        alertname: HubbubNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Events go to Kafka, and no worker takes them."}

  - name: HubbubLagGrowing fires only for increasing lag
    interval: 1m
    input_series:
      - {series: 'hubbub_consumer_lag_records{topic="rising"}', values: 0+100x20}
      - {series: 'hubbub_consumer_lag_records{topic="falling"}', values: 9000-100x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: HubbubLagGrowing
        exp_alerts:
          - exp_labels: {severity: warning, topic: rising}
            exp_annotations: {summary: More and more of rising is waiting.}

  - name: HubbubDeliveriesFailing fires only for a persistent failure
    interval: 1m
    input_series:
      - {series: 'hubbub_destination_failing{destination="failing"}', values: 1x15}
      - {series: 'hubbub_destination_failing{destination="recovered"}', values: 1x5 0x10}
    alert_rule_test:
      - eval_time: 12m
        alertname: HubbubDeliveriesFailing
        exp_alerts:
          - exp_labels: {severity: warning, destination: failing}
            exp_annotations: {summary: "Alerts do not reach failing. `hubbub status` says why."}
