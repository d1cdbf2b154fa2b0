# For `promtool test rules`. Each alert is silent at first, and then fires for the bad series alone.
rule_files: [../../../deploy/chart/monitoring/alerts.yaml]
tests:
  - name: an installation whose last replica goes is down, and one that loses a replica is not
    interval: 1m
    input_series:
      - {series: 'refreshd_policy_info{namespace="bad", instance="a"}', values: 1x4 stale}
      - {series: 'refreshd_policy_info{namespace="good", instance="a"}', values: 1x4 stale}
      - {series: 'refreshd_policy_info{namespace="good", instance="b"}', values: 1x20}
    alert_rule_test:
      - {alertname: RefreshdDown, eval_time: 8m}
      - alertname: RefreshdDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad}
            exp_annotations:
              summary: No replica of refreshd is deciding.
              description: Every event causes a refresh. Look at the pods' status, and at /readyz for the cause.

  - name: errors in a policy alert, and warnings do not
    interval: 1m
    input_series:
      - {series: 'refreshd_policy_findings{namespace="bad", severity="error"}', values: 2x20}
      - {series: 'refreshd_policy_findings{namespace="good", severity="error"}', values: 0x20}
      - {series: 'refreshd_policy_findings{namespace="good", severity="warning"}', values: 3x20}
    alert_rule_test:
      - {alertname: RefreshdPolicyBroken, eval_time: 9m}
      - alertname: RefreshdPolicyBroken
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad}
            exp_annotations:
              summary: Part of refreshd's policy is not in force.
              description: "Errors in the policy: 2. The log names each one, and so does `refreshd check`."

  - name: a watch that stays broken alerts, and one that is soon mended does not
    interval: 1m
    input_series:
      - {series: 'refreshd_policy_staleness_seconds{namespace="bad", instance="a"}', values: 1+60x20}
      - {series: 'refreshd_policy_staleness_seconds{namespace="good", instance="a"}', values: 1 61 0 0 1 61 121 0}
    alert_rule_test:
      - {alertname: RefreshdPolicyStale, eval_time: 4m}
      - alertname: RefreshdPolicyStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad, instance: a}
            exp_annotations:
              summary: A replica of refreshd cannot follow Argo CD's settings.
              description: a cannot list or watch. Its log names the collection and the cause.

  - name: the language that passes its budget is named
    interval: 1m
    input_series:
      - {series: 'refreshd_policy_over_budget{namespace="bad", language="jq"}', values: 1x20}
      - {series: 'refreshd_policy_over_budget{namespace="bad", language="lua"}', values: 0x20}
    alert_rule_test:
      - {alertname: RefreshdPolicyOverBudget, eval_time: 9m}
      - alertname: RefreshdPolicyOverBudget
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad, language: jq}
            exp_annotations:
              summary: Code in refreshd's policy is too costly to run.
              description: The log names the jq code that passed its budget.

  - name: the source that cannot be reloaded is named
    interval: 1m
    input_series:
      - {series: 'refreshd_load_failing{namespace="bad", source="tls"}', values: 1x20}
      - {series: 'refreshd_load_failing{namespace="bad", source="config"}', values: 0x20}
    alert_rule_test:
      - {alertname: RefreshdReloadFailing, eval_time: 4m}
      - alertname: RefreshdReloadFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad, source: tls}
            exp_annotations:
              summary: refreshd cannot reload its files.
              description: The last good tls files stay in force. The log names the file and the cause.

  - name: a store that often fails alerts, and a rare timeout does not
    interval: 1m
    input_series:
      - {series: 'refreshd_store_errors_total{namespace="bad"}', values: 0+20x20}
      - {series: 'refreshd_store_duration_seconds_count{namespace="bad"}', values: 0+100x20}
      - {series: 'refreshd_store_errors_total{namespace="good"}', values: 0+1x20}
      - {series: 'refreshd_store_duration_seconds_count{namespace="good"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: RefreshdStoreFailing, eval_time: 9m}
      - alertname: RefreshdStoreFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad}
            exp_annotations:
              summary: refreshd's Redis is failing.
              description: 20% of round trips fail or time out, which costs refreshes.

  - name: a caller that keeps missing deltas alerts, and one burst does not
    interval: 1m
    input_series:
      - {series: 'refreshd_missed_deltas_total{namespace="bad", cluster="eu"}', values: 0+50x20}
      - {series: 'refreshd_decisions_total{namespace="bad", cluster="eu"}', values: 0+1000x20}
      - {series: 'refreshd_missed_deltas_total{namespace="bad", cluster="us"}', values: 0x12 9000x8}
      - {series: 'refreshd_decisions_total{namespace="bad", cluster="us"}', values: 0+1000x20}
    alert_rule_test:
      - {alertname: RefreshdCallersAnswerThemselves, eval_time: 9m}
      - alertname: RefreshdCallersAnswerThemselves
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad, cluster: eu}
            exp_annotations:
              summary: A caller refreshes without waiting for refreshd.
              description: The SDK for eu finds the service slow or away, or its own queue full.

  - name: steady refusals alert, and a mistyped token does not
    interval: 1m
    input_series:
      - {series: 'refreshd_refusals_total{namespace="bad", reason="tls"}', values: 0+3x20}
      - {series: 'refreshd_refusals_total{namespace="bad", reason="unauthenticated"}', values: 0x15 2x5}
    alert_rule_test:
      - {alertname: RefreshdRefusingCallers, eval_time: 14m}
      - alertname: RefreshdRefusingCallers
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad, reason: tls}
            exp_annotations:
              summary: refreshd keeps refusing calls.
              description: The reason is tls. The log names the peer and the cause.

  - name: six days left alert, and eight do not
    interval: 1m
    input_series:
      - {series: 'refreshd_certificate_expiry_seconds{namespace="bad"}', values: 518400x70}
      - {series: 'refreshd_certificate_expiry_seconds{namespace="good"}', values: 691200x70}
    alert_rule_test:
      - {alertname: RefreshdCertificateExpiring, eval_time: 59m}
      - alertname: RefreshdCertificateExpiring
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad}
            exp_annotations:
              summary: refreshd's certificate expires within a week.
              description: Once it has expired, no caller can connect. Renew it; no restart is needed.

  - name: a proxy that goes is down, and one with no watches is not
    interval: 1m
    input_series:
      - {series: 'refreshd_proxy_watches{namespace="bad"}', values: 9x4 stale}
      - {series: 'refreshd_proxy_watches{namespace="good"}', values: 0x20}
    alert_rule_test:
      - {alertname: RefreshdProxyDown, eval_time: 6m}
      - alertname: RefreshdProxyDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad}
            exp_annotations:
              summary: No replica of refreshd's proxy is running.
              description: Argo CD cannot reach the clusters that go through it.

  - name: a service that stays away from the proxy alerts, and a restart does not
    interval: 1m
    input_series:
      - {series: 'refreshd_proxy_unanswered_total{namespace="bad"}', values: 0+50x20}
      - {series: 'refreshd_proxy_unanswered_total{namespace="good"}', values: 0x12 900x8}
    alert_rule_test:
      - {alertname: RefreshdProxyUnanswered, eval_time: 9m}
      - alertname: RefreshdProxyUnanswered
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad}
            exp_annotations:
              summary: The proxy gets no answers from refreshd.
              description: The service is slow, away or refusing it, so noise reaches Argo CD.

  - name: the cluster that does not answer is named
    interval: 1m
    input_series:
      - {series: 'refreshd_proxy_upstream_errors_total{namespace="bad", cluster="eu"}', values: 0+50x20}
      - {series: 'refreshd_proxy_upstream_errors_total{namespace="bad", cluster="us"}', values: 4x20}
    alert_rule_test:
      - {alertname: RefreshdProxyCannotReachCluster, eval_time: 9m}
      - alertname: RefreshdProxyCannotReachCluster
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad, cluster: eu}
            exp_annotations:
              summary: Requests through the proxy fail.
              description: eu does not answer. The proxy's log has the cause.
