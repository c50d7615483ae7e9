# The daemon, or each node of a cluster. Prometheus reads this file again when it changes.
- targets: ["127.0.0.1:7420"]
