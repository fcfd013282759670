"""`-T sandbox=k8s`: a pod for each attempt, through inspect-k8s-sandbox. That package is imported only once needed."""
