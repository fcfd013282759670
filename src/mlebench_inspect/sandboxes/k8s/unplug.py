"""Takes down every interface of a pod but its loopback. It needs NET_ADMIN, which the agent's container lacks."""

import fcntl
import socket
import struct

_SIOCGIFFLAGS = 0x8913
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_IFREQ = struct.Struct("16sH22x")

if __name__ == "__main__":
    with socket.socket() as handle:
        for _, name in socket.if_nameindex():
            label, flags = _IFREQ.unpack(fcntl.ioctl(handle, _SIOCGIFFLAGS, _IFREQ.pack(name.encode(), 0)))
            if name != "lo" and flags & _IFF_UP:
                fcntl.ioctl(handle, _SIOCSIFFLAGS, _IFREQ.pack(label, flags & ~_IFF_UP))
