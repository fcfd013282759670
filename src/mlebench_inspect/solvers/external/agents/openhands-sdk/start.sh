#!/bin/bash
exec /opt/openhands/bin/python -I "$AGENT_DIR/run_openhands.py"
