"""The internals of inspect-k8s-sandbox, which is optional."""

import re

from mlebench_inspect._inspect.trials import K8S_SANDBOX, Private, trial

_RELEASE_MANAGER = Private("k8s_sandbox._manager:HelmReleaseManager.get_instance", positional=0)
_PARSE_VERSION = Private("k8s_sandbox._prereqs:_parse_version", positional=1)


def track_helm_releases() -> object:
    """What its `task_init` does once it has checked Helm. Returns what tracks the releases of this context."""
    return _RELEASE_MANAGER()


def unread_helm_version(error: ValueError) -> tuple[int, int] | None:
    """The version that its check of Helm could not read, such as conda-forge's 4.2.0+conda-forge+g3e5ed4b."""
    version = re.match(r"(\d+)\.(\d+)\S* is not valid SemVer", str(error))
    return (int(version[1]), int(version[2])) if version else None


@trial("how it tracks Helm's releases", K8S_SANDBOX)
def _releases_are_tracked() -> bool:
    first = track_helm_releases()
    return track_helm_releases() is first


@trial("how it reads Helm's version", K8S_SANDBOX)
def _version_is_read() -> bool:
    try:
        _PARSE_VERSION("4.2.0+conda-forge+g3e5ed4b")
    except ValueError as error:
        return unread_helm_version(error) == (4, 2)
    return True
