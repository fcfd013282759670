# NOT RUN: checked only against the configuration types of inspect-sandboxes 0.6.1, which needs Python 3.12.
#   inspect eval mlebench_inspect/practice --model $MODEL --sandbox daytona:sandboxes/daytona-compose.yaml
# That release imports names that Daytona's SDK 2 has moved, so install it with `'daytona<2'`.
services:
  default:
    image: registry.example.com/mlebench-cpu:1 # `mlebench image build cpu`, tagged and pushed.
    network_mode: none
x-daytona:
  resources: { cpu: 4, memory: 8, disk: 10 } # In GiB. The disk must hold the uploaded data too.
  auto_stop_interval: 0 # The default: a training run must not count as idleness. No longest lifetime is set.
