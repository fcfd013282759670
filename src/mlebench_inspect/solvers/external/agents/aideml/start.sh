#!/bin/bash
exec /opt/aideml/bin/python "$AGENT_DIR/run_aide.py" "$@"
