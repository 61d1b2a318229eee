# What to do about each alert is in docs/monitoring.md.
groups:
  - name: kucun
    rules:
      - alert: KucunCommandsLost
        expr: increase(kucun_alerts_total{part="ledger",kind="lost"}[1h]) > 0
        labels: { severity: critical }
        annotations: { summary: "A server lost commands that were acknowledged" }
      - alert: KucunLedgerDown
        expr: max by (job, subject) (kucun_part_up{part="ledger"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "No process can reach the ledger" }
      - alert: KucunRecordWrong
        expr: max by (job) (kucun_reconciliation_unrepaired{copy="record"}) > 0
        labels: { severity: critical }
        annotations: { summary: "Levels disagree with their journal or holds" }
      - alert: KucunCommandsFailing
        expr: sum by (job) (rate(kucun_commands_total{outcome=~"UNAVAILABLE|OUTCOME_UNKNOWN|OVERLOADED|SCHEMA_MISMATCH"}[5m])) / sum by (job) (rate(kucun_commands_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "More than 1% of commands fail" }
      - alert: KucunPartDown
        expr: max by (job, part, subject) (kucun_part_up{part!="ledger"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "No process can read {{ $labels.part }}" }
      - alert: KucunCacheBypassed
        expr: max by (job) (kucun_cache_bypassed) == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Reads go to MySQL instead of Redis" }
      - alert: KucunCopyWrong
        expr: max by (job, copy) (kucun_reconciliation_unrepaired{copy!="record"}) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.copy }} differs from the record and was not repaired" }
      - alert: KucunReconciliationLate
        expr: time() - max by (job) (kucun_reconciliation_finished_seconds) > 3 * 3600
        labels: { severity: warning }
        annotations: { summary: "Nothing has been reconciled for three hours" }
      - alert: KucunTransfersOverdue
        expr: max by (job) (kucun_transfers_overdue) > 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "Transfers are still open past their date" }
      - alert: KucunSyncStopped
        expr: max by (job) (kucun_sync_running) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No process sends to the platforms" }
      - alert: KucunSyncLag
        expr: max by (job, platform) (kucun_sync_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.platform }} is more than a minute behind" }
      - alert: KucunSyncFailures
        expr: max by (job, platform) (kucun_sync_failures) > 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Items keep failing on {{ $labels.platform }}" }
      - alert: KucunTokenExpiring
        expr: min by (job, platform) (kucun_sync_token_end_seconds) - time() < 7 * 86400
        labels: { severity: warning }
        annotations: { summary: "A token of {{ $labels.platform }} ends within a week" }
      - alert: KucunSnapshotFailed
        expr: max by (job, owner) (kucun_snapshot_failed) == 1
        labels: { severity: warning }
        annotations: { summary: "The latest snapshot was not published" }
      - alert: KucunSnapshotLate
        expr: time() - max by (job, owner) (kucun_snapshot_started_seconds) > 26 * 3600
        labels: { severity: warning }
        annotations: { summary: "No snapshot has begun for more than a day" }
      - alert: KucunReplicaStopped
        expr: max by (job, replicator, sink) (kucun_replica_running) == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Nothing feeds {{ $labels.replicator }}/{{ $labels.sink }}" }
      - alert: KucunReplicaLag
        expr: max by (job, replicator, sink) (kucun_replica_lag_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.replicator }}/{{ $labels.sink }} is more than a minute behind" }
      - alert: KucunRowsParked
        expr: max by (job, replicator, sink) (kucun_replica_parked) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.replicator }}/{{ $labels.sink }} has rejected rows" }
      - alert: KucunOrdersOverdue
        expr: max by (job) (kucun_reminder_shops{state="overdue"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Shops have not confirmed orders in time" }
