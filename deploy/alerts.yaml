# Prometheus alerting rules.
groups:
  - name: holdfast
    rules:
      - alert: HoldfastDown
        expr: absent(holdfast_queue_depth)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: No replica of holdfast answers. }
      - alert: HoldfastDataLost
        expr: holdfast_environment_state{state="Lost"} == 1
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.environment }} has lost a claim or a database." }
      # Without `state`, so that going from one of these to another does not start the wait again.
      - alert: HoldfastFailing
        expr: max without (state) (holdfast_environment_state{state=~"Failed|Invalid|Unhealthy|Progressing"}) == 1
        for: 15m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.environment }} has not worked for 15 minutes." }
      - alert: HoldfastNeedsAPerson
        expr: holdfast_environment_state{state=~"Held|Waiting|Drifted|Paused"} == 1
        for: 4h
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.environment }} has been {{ $labels.state }} for four hours." }
      - alert: HoldfastNoPass
        expr: time() - holdfast_last_pass_timestamp_seconds > 3 * 3600
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.environment }} has had no pass for three hours." }
      - alert: HoldfastFight
        expr: max_over_time(holdfast_fights[30m]) > 0
        labels: { severity: warning }
        annotations: { summary: "Something keeps undoing repairs in {{ $labels.environment }}." }
      - alert: HoldfastBlind
        expr: holdfast_broken_watches > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: Some drift is found only by full checks. }
      - alert: HoldfastBacklog
        expr: holdfast_queue_depth > 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: Environments wait for a worker. Raise --workers. }
      # For daily backups.
      - alert: HoldfastBackupOld
        expr: holdfast_backup_age_seconds > 26 * 3600
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.schedule }} has made no good backup for over a day." }
