"""The variables that lead a program's connections to a proxy of ours."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

_GUARD = Path(__file__).parent.parent / "inside" / "guard"


def proxy_environment(
    port: int, environ: Mapping[str, str], *, real_names: bool = False, ca_file: Path | None = None
) -> dict[str, str]:
    """`environ`, with proxy variables for 127.0.0.1:port, and a socket guard for Python and Node that needs none.

    The guard gives each name a stand-in address and asks no resolver, unless `real_names` is set.
    Python clients that load a CA list of their own also get `ca_file`.
    """
    url = f"http://127.0.0.1:{port}"
    proxies = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "ALL_PROXY": "", "NO_PROXY": ""}
    require = f"--require {json.dumps(str(_GUARD / 'guard.cjs'), ensure_ascii=False)}"
    return {
        **environ,
        **proxies,
        **{name.lower(): value for name, value in proxies.items()},
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_GUARD), environ.get("PYTHONPATH")])),
        "NODE_OPTIONS": f"{require} {environ.get('NODE_OPTIONS', '')}".strip(),
        "BASEPROBE_PROXY_PORT": str(port),
        "BASEPROBE_REAL_NAMES": "1" if real_names else "",
        "BASEPROBE_CA_FILE": str(ca_file or ""),
    }
