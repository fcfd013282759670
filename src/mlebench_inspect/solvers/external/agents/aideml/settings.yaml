format: 1
steps: 500
# Keys of AIDE's own configuration. The numbers are the MLE-bench paper's.
args:
  - agent.code.model=inspect
  - agent.feedback.model=feedback
  - agent.search.debug_prob=1.0
  - agent.search.max_debug_depth=20
  - exec.timeout=32400
  - copy_data=false
