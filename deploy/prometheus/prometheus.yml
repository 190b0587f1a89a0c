# The host names are those of deploy/compose/compose.yaml.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The rules expect a job whose name starts with socioscope.
  - job_name: socioscope
    static_configs:
      - targets: ["socioscope:8750"]
