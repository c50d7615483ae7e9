"""The fault campaign: three nodes on three NATS servers, under load, while things break."""
