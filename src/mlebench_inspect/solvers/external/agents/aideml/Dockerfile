ARG BASE_IMAGE
FROM ${BASE_IMAGE}

# AIDE runs its scripts in its own interpreter, which must therefore see the image's libraries.
# Its own list of requirements would replace them, so only what it imports is installed.
ARG PIP_INDEX_URL
COPY requirements.txt /opt/aideml.txt
RUN python3 -m venv --system-site-packages --without-pip /opt/aideml \
    && /opt/aideml/bin/python -m pip install --no-cache-dir --no-deps --timeout 120 -r /opt/aideml.txt aideml==0.2.2 \
    && /opt/aideml/bin/python -c "import aide"
