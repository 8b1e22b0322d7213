# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a spike fires once for two workers, and noise, small numbers and steady gloom do not
    interval: 1m
    input_series:
      # From 20% negative to 50%, as two workers report it.
      - { series: 'moodwire_mood_posts{instance="a",region="US",window="5m"}', values: 200x10 }
      - { series: 'moodwire_mood_posts{instance="a",region="US",window="1h"}', values: 2400x10 }
      - { series: 'moodwire_mood_negative{instance="a",region="US",window="5m"}', values: 40x4 100x5 }
      - { series: 'moodwire_mood_negative{instance="a",region="US",window="1h"}', values: 480x4 540x5 }
      - { series: 'moodwire_mood_posts{instance="b",region="US",window="5m"}', values: 200x10 }
      - { series: 'moodwire_mood_posts{instance="b",region="US",window="1h"}', values: 2400x10 }
      - { series: 'moodwire_mood_negative{instance="b",region="US",window="5m"}', values: 40x4 100x5 }
      - { series: 'moodwire_mood_negative{instance="b",region="US",window="1h"}', values: 480x4 540x5 }
      # A watch, from 10% to 50%.
      - { series: 'moodwire_mood_posts{region="world",watch="Acme",window="5m"}', values: 100x10 }
      - { series: 'moodwire_mood_posts{region="world",watch="Acme",window="1h"}', values: 1100x10 }
      - { series: 'moodwire_mood_negative{region="world",watch="Acme",window="5m"}', values: 10x4 50x5 }
      - { series: 'moodwire_mood_negative{region="world",watch="Acme",window="1h"}', values: 110x4 150x5 }
      # Up 15 points on 60 posts, which chance does several times a day.
      - { series: 'moodwire_mood_posts{region="FR",window="5m"}', values: 60x10 }
      - { series: 'moodwire_mood_posts{region="FR",window="1h"}', values: 720x10 }
      - { series: 'moodwire_mood_negative{region="FR",window="5m"}', values: 27x10 }
      - { series: 'moodwire_mood_negative{region="FR",window="1h"}', values: 225x10 }
      # All negative, but under the volume floor.
      - { series: 'moodwire_mood_posts{region="IS",window="5m"}', values: 30x10 }
      - { series: 'moodwire_mood_posts{region="IS",window="1h"}', values: 360x10 }
      - { series: 'moodwire_mood_negative{region="IS",window="5m"}', values: 30x10 }
      - { series: 'moodwire_mood_negative{region="IS",window="1h"}', values: 60x10 }
      # Always 70% negative, and now 75%: beyond chance at this volume, but small.
      - { series: 'moodwire_mood_posts{region="GB",window="5m"}', values: 10000x10 }
      - { series: 'moodwire_mood_posts{region="GB",window="1h"}', values: 120000x10 }
      - { series: 'moodwire_mood_negative{region="GB",window="5m"}', values: 7500x10 }
      - { series: 'moodwire_mood_negative{region="GB",window="1h"}', values: 84500x10 }
    alert_rule_test:
      - { alertname: NegativeSpike, eval_time: 4m }
      - alertname: NegativeSpike
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: info, region: US }
            exp_annotations: { summary: The negative share of US is up by 30% of its posts. }
          - exp_labels: { severity: info, region: world, watch: Acme }
            exp_annotations: { summary: The negative share of Acme in world is up by 40% of its posts. }

  - name: silence fires, and a pause, an idle worker or a restart does not
    interval: 1m
    input_series:
      - { series: 'moodwire_records_total{workspace="silent"}', values: 0+100x5 500x15 }
      - { series: 'moodwire_records_total{workspace="busy",instance="a"}', values: 0+100x5 500x5 0+100x9 }
      - { series: 'moodwire_records_total{workspace="busy",instance="b"}', values: 0x20 }
    alert_rule_test:
      - { alertname: SilentSource, eval_time: 12m }
      - alertname: SilentSource
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, workspace: silent }
            exp_annotations: { summary: No record has been counted in silent for ten minutes. }
      - { alertname: NoWorker, eval_time: 20m }
      - alertname: NoWorker
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No worker answers Prometheus. }

  - name: growing lag fires, and a backlog that drains or a small lag does not
    interval: 1m
    input_series:
      - { series: 'moodwire_lag_records{workspace="slow",partition="0"}', values: 0+1000x20 }
      - { series: 'moodwire_lag_records{workspace="slow",partition="1"}', values: 0+1000x20 }
      - { series: 'moodwire_lag_records{workspace="draining",partition="0"}', values: 0 900000-20000x19 }
      - { series: 'moodwire_lag_records{workspace="small",partition="0"}', values: 0+20x20 }
    alert_rule_test:
      - { alertname: GrowingLag, eval_time: 8m }
      - alertname: GrowingLag
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, workspace: slow }
            exp_annotations: { summary: Workers of slow have been falling behind for ten minutes. }

  - name: an old model fires, and a starter that is soon replaced does not
    interval: 1m
    input_series:
      - { series: 'moodwire_model_age_seconds{workspace="stale"}', values: 700000+60x400 }
      - { series: 'moodwire_model_age_seconds{workspace="new"}', values: 9000000+60x60 0+60x339 }
    alert_rule_test:
      - { alertname: StaleModel, eval_time: 50m }
      - alertname: StaleModel
        eval_time: 390m
        exp_alerts:
          - exp_labels: { severity: info, workspace: stale }
            exp_annotations: { summary: A worker of stale serves a model that is over a week old. }

  - name: a run of dead letters fires, and the odd one does not
    interval: 1m
    input_series:
      - { series: 'moodwire_records_total{workspace="broken"}', values: 0+1000x20 }
      - { series: 'moodwire_dead_letters_total{workspace="broken",cause="json"}', values: 0x9 100+100x10 }
      - { series: 'moodwire_records_total{workspace="busy"}', values: 0+1000x20 }
      - { series: 'moodwire_dead_letters_total{workspace="busy",cause="json"}', values: 0+2x20 }
      - { series: 'moodwire_records_total{workspace="thin"}', values: 0+2x20 }
      - { series: 'moodwire_dead_letters_total{workspace="thin",cause="json"}', values: 0x9 1x10 }
    alert_rule_test:
      - { alertname: DeadLetters, eval_time: 9m }
      - alertname: DeadLetters
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, workspace: broken }
            exp_annotations: { summary: Over 1% of the records in broken cannot be read. }

  - name: a loss fires for an hour, even one that a worker found before its first scrape
    interval: 1m
    input_series:
      - { series: 'moodwire_expired_records_total{workspace="running"}', values: 0x70 9x80 }
      - { series: 'moodwire_expired_records_total{workspace="started"}', values: _x70 9x80 }
      - { series: 'moodwire_expired_records_total{workspace="whole"}', values: 0x150 }
      - { series: 'moodwire_rebuilds_total{workspace="started"}', values: _x70 1x80 }
      - { series: 'moodwire_rebuilds_total{workspace="whole"}', values: 0x150 }
    alert_rule_test:
      - alertname: RecordsExpired
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: critical, workspace: running }
            exp_annotations: { summary: Raw records of running expired before they were read. }
          - exp_labels: { severity: critical, workspace: started }
            exp_annotations: { summary: Raw records of started expired before they were read. }
      - { alertname: RecordsExpired, eval_time: 140m }
      - alertname: RedisLostData
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, workspace: started }
            exp_annotations: { summary: "Redis lost totals of started, and a rebuild was needed." }
      - { alertname: RedisLostData, eval_time: 140m }

  - name: a model that keeps failing to load fires, and one hiccup of the store does not
    interval: 1m
    input_series:
      - { series: 'moodwire_model_load_failures_total{workspace="damaged"}', values: 0+2x20 }
      - { series: 'moodwire_model_load_failures_total{workspace="hiccup"}', values: 0x4 1x15 }
    alert_rule_test:
      - { alertname: DamagedModel, eval_time: 4m }
      - alertname: DamagedModel
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, workspace: damaged }
            exp_annotations: { summary: A worker of damaged cannot load the model that should serve. }
