"""tox loads this plug-in by itself."""

import shutil

from tox.plugin import impl
from tox.tox_env.api import ToxEnv


@impl
def tox_env_teardown(tox_env: ToxEnv) -> None:
    """tox's logs list every variable, so they would keep the password in a mirror's address."""
    shutil.rmtree(tox_env.env_log_dir, ignore_errors=True)
