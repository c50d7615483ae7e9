# Paths are relative to this file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: promptd
    # promptd token create prometheus --permission metrics:read --names '**'
    authorization: {credentials_file: promptd.token}
    file_sd_configs:
      - files: [targets.yml]
