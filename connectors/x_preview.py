"""X's filtered stream for a preview, which must leave the account as it is."""

import httpx

from socioscope.connectors.x_stream import XStream
from socioscope.models.errors import UserError


class XPreview(XStream):
    """Reads what the rules now in force bring."""

    async def _set_rules(self, client: httpx.AsyncClient) -> None:
        present = (await self._ask(client, "GET")).data
        if not present:
            raise UserError(
                "X accepts the token but holds no rules: `run` adds them, and `check` changes none"
            )
        self._borrowed = {rule.id for rule in present}
