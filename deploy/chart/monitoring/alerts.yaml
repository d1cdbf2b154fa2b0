# Prometheus rules. Each alert has a section of its name in docs/alerts.md, which says what to do.
groups:
  - name: refreshd
    rules:
      - alert: RefreshdDown
        # A target that has gone leaves no series, so this looks back a day for where refreshd used to be.
        expr: |
          count by (namespace) (last_over_time(refreshd_policy_info[1d]))
            unless count by (namespace) (refreshd_policy_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of refreshd is deciding.
          description: Every event causes a refresh. Look at the pods' status, and at /readyz for the cause.

      - alert: RefreshdPolicyBroken
        expr: max by (namespace) (refreshd_policy_findings{severity="error"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Part of refreshd's policy is not in force.
          description: "Errors in the policy: {{ $value }}. The log names each one, and so does `refreshd check`."

      - alert: RefreshdPolicyStale
        expr: max by (namespace, instance) (refreshd_policy_staleness_seconds) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica of refreshd cannot follow Argo CD's settings.
          description: "{{ $labels.instance }} cannot list or watch. Its log names the collection and the cause."

      - alert: RefreshdPolicyOverBudget
        expr: max by (namespace, language) (refreshd_policy_over_budget) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Code in refreshd's policy is too costly to run.
          description: The log names the {{ $labels.language }} code that passed its budget.

      - alert: RefreshdReloadFailing
        expr: max by (namespace, source) (refreshd_load_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: refreshd cannot reload its files.
          description: The last good {{ $labels.source }} files stay in force. The log names the file and the cause.

      - alert: RefreshdStoreFailing
        expr: |
          sum by (namespace) (rate(refreshd_store_errors_total[5m]))
            / sum by (namespace) (rate(refreshd_store_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: refreshd's Redis is failing.
          description: "{{ $value | humanizePercentage }} of round trips fail or time out, which costs refreshes."

      - alert: RefreshdCallersAnswerThemselves
        expr: |
          sum by (namespace, cluster) (rate(refreshd_missed_deltas_total[5m]))
            / sum by (namespace, cluster) (rate(refreshd_decisions_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A caller refreshes without waiting for refreshd.
          description: The SDK for {{ $labels.cluster }} finds the service slow or away, or its own queue full.

      - alert: RefreshdRefusingCallers
        expr: sum by (namespace, reason) (rate(refreshd_refusals_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: refreshd keeps refusing calls.
          description: The reason is {{ $labels.reason }}. The log names the peer and the cause.

      - alert: RefreshdCertificateExpiring
        expr: min by (namespace) (refreshd_certificate_expiry_seconds) - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: refreshd's certificate expires within a week.
          description: Once it has expired, no caller can connect. Renew it; no restart is needed.

      - alert: RefreshdProxyDown
        expr: |
          count by (namespace) (last_over_time(refreshd_proxy_watches[1d]))
            unless count by (namespace) (refreshd_proxy_watches)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of refreshd's proxy is running.
          description: Argo CD cannot reach the clusters that go through it.

      - alert: RefreshdProxyUnanswered
        expr: sum by (namespace) (rate(refreshd_proxy_unanswered_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The proxy gets no answers from refreshd.
          description: The service is slow, away or refusing it, so noise reaches Argo CD.

      - alert: RefreshdProxyCannotReachCluster
        expr: sum by (namespace, cluster) (rate(refreshd_proxy_upstream_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests through the proxy fail.
          description: "{{ $labels.cluster }} does not answer. The proxy's log has the cause."
