apiVersion: v2
name: mlebench-attempt
description: One attempt's pod. mlebench_inspect writes its values, in sandboxes/k8s/values.py.
version: 1.0.0
