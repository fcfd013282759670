# Becomes the run's default image: full with a GPU or for a model on Kaggle competitions, and otherwise cpu.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}

# Pin what you add: the agent is told about it, and the log records the image's digest.
RUN pip install --no-cache-dir --root-user-action ignore cmaes==0.13.1
