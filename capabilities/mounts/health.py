"""`mounts status`."""

from majordomus import Caller

from .mount import Mount
from .reports import MountsStatus, MountStatus, StatusInput


def status_of(mounts: list[Mount], request: StatusInput, caller: Caller) -> MountsStatus:
    """A caller with bounded rights learns only of the mounts that it may use."""
    sees_all = caller.capabilities is None and caller.tags is None
    usable = {mount: sum(map(caller.may_use, mount.capabilities)) for mount in mounts}
    visible = [mount for mount in mounts if sees_all or usable[mount]]
    if request.check:
        from .asking import check_all

        check_all(visible)
    return MountsStatus(
        [
            MountStatus(
                name=mount.id,
                kind=mount.spec.kind,
                state="down" if mount.outage else mount.health.state,
                error=mount.health.error or mount.outage,
                locked=mount.is_locked,
                capabilities=usable[mount],
                skipped=mount.skipped if sees_all else [],
            )
            for mount in visible
        ]
    )
