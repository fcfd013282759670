# The solvers side by side: Lite × 3 seeds, with one model, one machine and one budget. A run takes one solver:
#   for solver in aide react engineer claude_code codex; do
#     inspect eval --run-config tasks/scaffolds.yaml --model $MODEL \
#       --solver mlebench_inspect/$solver --log-dir logs/solvers/$solver
#   done
#   mlebench report logs/solvers
#   mlebench compare logs/solvers/aide logs/solvers/engineer
task:
  task: mlebench_inspect/lite
  args:
    cpus: 36
    memory: 440
    gpus: 1
    steps: 100000 # A step is a script for one solver and a turn for another, so none may stop at its own limit.
solver:
  solver: mlebench_inspect/engineer
  args: {}
eval_config:
  epochs: 3
  time_limit: 43200
