ARG BASE_IMAGE
FROM ${BASE_IMAGE}

RUN apt-get update && apt-get install -y --no-install-recommends tmux && rm -rf /var/lib/apt/lists/*

# OpenHands gets a Python of its own. The commands that it runs use the image's.
ARG PIP_INDEX_URL
COPY get_python.py /opt/get_python.py
RUN pip install --no-cache-dir --timeout 120 --root-user-action ignore --target /tmp/rattler py-rattler==0.30.0 \
    && PYTHONPATH=/tmp/rattler XDG_CACHE_HOME=/tmp/rattler python3 /opt/get_python.py /opt/openhands \
    && rm -rf /tmp/rattler

# openhands-tools asks for a browser, which is of no use without a network. requirements.in has the rest of its needs.
COPY requirements.txt /opt/openhands.txt
RUN /opt/openhands/bin/pip install --no-cache-dir --no-deps --timeout 120 --root-user-action ignore \
    -r /opt/openhands.txt openhands-tools==1.58.2
