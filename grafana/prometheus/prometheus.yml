global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Compose answers for a scaled service with the address of each of its containers.
  - job_name: worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 6066, refresh_interval: 15s }
  - job_name: trainer
    dns_sd_configs:
      - { names: [trainer], type: A, port: 6067, refresh_interval: 15s }
