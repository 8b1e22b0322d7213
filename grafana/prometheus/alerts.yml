groups:
  - name: mood
    rules:
      # The baseline is the 55 minutes before the last 5. These keep the instance label, so that
      # a comparison never mixes two workers' scrapes from either side of a minute's end.
      - record: moodwire:baseline_posts
        expr: >
          moodwire_mood_posts{window="1h", lang=""} - ignoring (window) moodwire_mood_posts{window="5m"}
      - record: moodwire:negative_share_rise
        expr: >
          moodwire_mood_negative{window="5m", lang=""} / ignoring (window) (moodwire_mood_posts{window="5m"} >= 50)
          -
          (moodwire_mood_negative{window="1h"} - ignoring (window) moodwire_mood_negative{window="5m"})
          / (moodwire:baseline_posts >= 200)

      # The standard error of a difference of two shares is at most 0.5 * sqrt(1/m + 1/n). The rise
      # must be four of those, since hundreds of regions are tested all day.
      - alert: NegativeSpike
        expr: >
          max without (instance) (
            moodwire:negative_share_rise >= 0.1
            > 2 * sqrt(1 / moodwire_mood_posts{window="5m"} + ignoring (window) 1 / moodwire:baseline_posts)
          )
        for: 2m
        labels: { severity: info }
        annotations:
          summary: >-
            The negative share of {{ with $labels.watch }}{{ . }} in {{ end }}{{ $labels.region }}
            is up by {{ $value | humanizePercentage }} of its posts.

  - name: operations
    rules:
      # While a partition moves, two workers may report it.
      - record: moodwire:lag_records
        expr: sum by (workspace) (max by (workspace, partition) (moodwire_lag_records))

      - alert: SilentSource
        expr: sum by (workspace) (rate(moodwire_records_total[5m])) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No record has been counted in {{ $labels.workspace }} for ten minutes.

      - alert: NoWorker
        expr: absent(moodwire_records_total)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker answers Prometheus.

      - alert: GrowingLag
        expr: moodwire:lag_records > 5000 and deriv(moodwire:lag_records[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Workers of {{ $labels.workspace }} have been falling behind for ten minutes.

      - alert: StaleModel
        expr: max by (workspace) (moodwire_model_age_seconds) > 7 * 86400
        for: 6h
        labels: { severity: info }
        annotations:
          summary: A worker of {{ $labels.workspace }} serves a model that is over a week old.

      # A worker can count one of these as it starts, before Prometheus has seen its zero.
      - alert: RecordsExpired
        expr: >
          sum by (workspace) (
            increase(moodwire_expired_records_total[1h]) > 0
            or moodwire_expired_records_total > 0 unless moodwire_expired_records_total offset 1h
          )
        labels: { severity: critical }
        annotations:
          summary: Raw records of {{ $labels.workspace }} expired before they were read.

      - alert: RedisLostData
        expr: >
          sum by (workspace) (
            increase(moodwire_rebuilds_total[1h]) > 0
            or moodwire_rebuilds_total > 0 unless moodwire_rebuilds_total offset 1h
          )
        labels: { severity: warning }
        annotations:
          summary: Redis lost totals of {{ $labels.workspace }}, and a rebuild was needed.

      - alert: DamagedModel
        expr: sum by (workspace) (increase(moodwire_model_load_failures_total[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A worker of {{ $labels.workspace }} cannot load the model that should serve.

      - alert: DeadLetters
        expr: >
          sum by (workspace) (increase(moodwire_dead_letters_total[10m])) >= 5
          > 0.01 * sum by (workspace) (increase(moodwire_records_total[10m]))
        labels: { severity: warning }
        annotations:
          summary: Over 1% of the records in {{ $labels.workspace }} cannot be read.
