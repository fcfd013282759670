format: 1
steps: 500
env:
  # LiteLLM would download a price list and a list of headers. It has copies of both.
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
  LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "True"
  # OpenHands sends traces only if it is given an address or a key. These hold even then.
  OTEL_SDK_DISABLED: "true"
  DO_NOT_TRACK: "1"
  FASTMCP_CHECK_FOR_UPDATES: "off"
  OPENHANDS_SUPPRESS_BANNER: "1"
