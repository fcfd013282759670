"""`-T sandbox=k8s`: a pod for each attempt, through inspect-k8s-sandbox. That package is imported only once needed."""

from mlebench_inspect.sandboxes.k8s.provider import K8sSandbox

__all__ = ["K8sSandbox"]
