# Merge this into your own file. The alerts rely on the job's name.
global:
  scrape_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: footfall
    authorization:
      # footfall tokens create prometheus --scope read > footfall-token
      credentials_file: footfall-token
    static_configs:
      - targets: ["127.0.0.1:8081"]
