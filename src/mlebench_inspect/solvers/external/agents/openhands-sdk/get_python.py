"""Installs conda-forge's Python in the folder given: OpenHands needs 3.12, and Debian 12 has 3.11."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(folder: str) -> None:
    records = await solve(["conda-forge"], ["python==3.12.15", "pip"], virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


asyncio.run(main(sys.argv[1]))
