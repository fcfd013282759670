# NOT RUN: checked only against the configuration types of inspect-sandboxes 0.6.1, which needs Python 3.12.
#   inspect eval mlebench_inspect/practice --model $MODEL --time-limit 3000 --sandbox e2b:sandboxes/e2b-compose.yaml
# This provider has no setting that closes the network, so the log records it as unenforced.
services:
  default:
    image: registry.example.com/mlebench-cpu:1 # `mlebench image build cpu`, tagged and pushed.
x-e2b:
  cpu_count: 4
  memory_mb: 8192
  timeout: 3600 # The sandbox's whole life, with the upload; the Pro plan allows 24 hours. Keep --time-limit below it.
