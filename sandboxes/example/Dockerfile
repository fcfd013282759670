# Becomes our gpu image where the attempt has a GPU, and our cpu image otherwise.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}

# Pin what you add: the agent is told about it, and the log records the image's digest.
RUN pip install --no-cache-dir --root-user-action ignore cmaes==0.13.1
