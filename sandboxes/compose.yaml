# An attempt in Inspect's own Docker provider. Copy it, change it, and run:
#   inspect eval mlebench_inspect/practice --solver mlebench_inspect/baseline --sandbox docker:sandboxes/compose.yaml
# Inspect fills in each ${SAMPLE_METADATA_…} for each attempt. docs/reference/rules.md lists them.
services:
  default:
    image: ${SAMPLE_METADATA_SANDBOX_IMAGE} # The task's image, which the run builds. Any image with Python works too.
    x-local: true # Leave this out for an image from a registry.
    command: [sleep, infinity]
    init: true
    stop_grace_period: 1s
    user: ${SAMPLE_METADATA_SANDBOX_USER:-1000:1000} # The agent. As root it could change its instructions.
    network_mode: none
    hostname: sandbox
    extra_hosts: ["sandbox:127.0.0.1"] # torchrun looks up the machine's name. Without root, a run cannot add it.
    cpus: ${SAMPLE_METADATA_SANDBOX_CPUS:-1}
    mem_limit: ${SAMPLE_METADATA_SANDBOX_MEMORY:-1g}
    pids_limit: 4096
    shm_size: 4g # Docker's 64 MiB are too few for PyTorch's DataLoader.
    volumes:
      # Without this mount the data is uploaded. Never mount a folder above it, which would hold the answers.
      - { type: bind, source: "${SAMPLE_METADATA_SANDBOX_DATA:-/dev/null}", target: /home/data, read_only: true }
      - { type: bind, source: "${SAMPLE_METADATA_SANDBOX_WEIGHTS:-/dev/null}", target: /opt/weights, read_only: true }
    # deploy:
    #   resources:
    #     reservations:
    #       devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
