# A Prometheus rule file. The chart wraps it in a PrometheusRule, with its own Service's name as the job.
# docs/runbook.md has an entry for each alert.
groups:
  - name: affidavit
    rules:
      - alert: AffidavitOperatorDown
        expr: absent(affidavit_working{job="affidavit-metrics"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator is at work, so no temporary access is being taken back.
      - alert: AffidavitExpiryOverdue
        expr: max by (namespace, system) (affidavit_terms{job="affidavit-metrics", state="Overdue"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Access in {{ $labels.namespace }}/{{ $labels.system }} is past its end and not known to be taken back.
      - alert: AffidavitWriterFailing
        expr: max by (namespace, system) (affidavit_writer_failing{job="affidavit-metrics"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The writer of {{ $labels.namespace }}/{{ $labels.system }} cannot take access back.
      - alert: AffidavitSessionOutlivesTerm
        expr: >-
          max by (namespace, system) (
            affidavit_conditions{job="affidavit-metrics", kind="Proposal", type="SessionsEnded", reason="InUse"}
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: An open session can still use access that was revoked in {{ $labels.namespace }}/{{ $labels.system }}.
      - alert: AffidavitSessionsNotEnded
        # Only while the number has just grown, since the condition stays for as long as its Proposal is kept.
        expr: >-
          max by (namespace, system) (
            affidavit_conditions{job="affidavit-metrics", kind="Proposal", type="SessionsEnded", reason="CannotEnd"}
          )
          unless max by (namespace, system) (
            affidavit_conditions{job="affidavit-metrics", kind="Proposal", type="SessionsEnded", reason="CannotEnd"}
          ) <= max by (namespace, system) (
            affidavit_conditions{job="affidavit-metrics", kind="Proposal", type="SessionsEnded", reason="CannotEnd"} offset 15m
          )
        labels: {severity: info}
        annotations:
          summary: A term ended in {{ $labels.namespace }}/{{ $labels.system }}, whose driver cannot end what was opened under it.
      - alert: AffidavitGuardsMissing
        expr: max by (namespace) (affidavit_guards_missing{job="affidavit-metrics"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Admission guards are missing in {{ $labels.namespace }}, so decisions there could be forged.
      - alert: AffidavitWorkAbandoned
        # The series begins at 1, which increase() would not count.
        expr: >-
          sum by (namespace, system) (
            affidavit_abandoned_total{job="affidavit-metrics"}
            unless affidavit_abandoned_total{job="affidavit-metrics"} == affidavit_abandoned_total{job="affidavit-metrics"} offset 1h
          )
        labels: {severity: critical}
        annotations:
          summary: Namespace {{ $labels.namespace }} was deleted while {{ $labels.system }} had open terms or executions.
      - alert: AffidavitProposalHeld
        expr: max by (namespace, system) (affidavit_proposals{job="affidavit-metrics", phase="Held"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: An execution in {{ $labels.namespace }}/{{ $labels.system }} is not known to have ended.
      - alert: AffidavitEvidenceStale
        # The state is left out, so that a source that goes from one bad state to another keeps its alert.
        expr: >-
          max by (namespace, system, source) (
            affidavit_source_state{job="affidavit-metrics", state=~"Stale|Failed|WrongTarget"}
            or affidavit_source_state{job="affidavit-metrics", state="NoEvidence"} and on (namespace, system)
            affidavit_findings{job="affidavit-metrics", reason="NoEvidence"}
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} of {{ $labels.namespace }}/{{ $labels.system }} gives no usable evidence.
      - alert: AffidavitDrift
        expr: >-
          max by (namespace, system, reason) (
            affidavit_conditions{job="affidavit-metrics", kind="DesiredState", type="Converged", reason="Drifted"}
            or affidavit_findings{job="affidavit-metrics", reason=~"Mismatch|Unwanted|Unexpected"}
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.system }} differs from what is declared ({{ $labels.reason }})."
      - alert: AffidavitReviewOverdue
        expr: >-
          max by (namespace, system) (
            affidavit_conditions{job="affidavit-metrics", kind="Proposal", type="Reviewed", reason="ReviewOverdue"}
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Access in {{ $labels.namespace }}/{{ $labels.system }} was granted unapproved, and its review is overdue.
      - alert: AffidavitAwaitingApproval
        expr: max by (namespace, system) (affidavit_approval_wait_seconds{job="affidavit-metrics"}) > 3600
        labels: {severity: info}
        annotations:
          summary: A Proposal for {{ $labels.namespace }}/{{ $labels.system }} has waited over an hour for a decision.
      - alert: AffidavitNotificationsLost
        expr: sum(increase(affidavit_notifications_total{job="affidavit-metrics", channel=~"webhook.*", result!="sent"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages have not reached a webhook.
      - alert: AffidavitPassErrors
        expr: sum(increase(affidavit_pass_errors_total{job="affidavit-metrics"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A defect keeps the operator from deciding on some object.
      - alert: AffidavitArchiveBehind
        expr: min(affidavit_archive_lag_seconds{job="affidavit-metrics"}) > 180
        labels: {severity: warning}
        annotations:
          summary: Nothing has reached the archive for minutes. Grants and expiries go on.
      - alert: AffidavitArchiveGap
        # A notary often records its gaps before the first scrape, which increase() would not count.
        expr: >-
          sum by (reason) (
            affidavit_archive_gaps_total{job="affidavit-notary", reason!="NoRead"} > 0
            unless affidavit_archive_gaps_total{job="affidavit-notary"} == affidavit_archive_gaps_total{job="affidavit-notary"} offset 1h
          )
        labels: {severity: info}
        annotations:
          summary: The archive has recorded a gap ({{ $labels.reason }}).
