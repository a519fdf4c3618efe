"""The limit on messages a second, per session and replica."""

import time

from gazeseg.jobs.cache import BudgetCache
from gazeseg.settings import Settings


class RateLimit:
    def __init__(self, settings: Settings) -> None:
        self._rate = settings.max_messages_per_s
        self._paid_until = BudgetCache[str, float](2 * settings.max_sessions, 10)

    def wait_s(self, session_id: str, messages: int) -> float:
        """0 if the messages may pass, and then they are counted. A second's worth may come at once."""
        now = time.monotonic()
        paid_until = max(self._paid_until.get(session_id, touch=False) or 0, now)
        if paid_until - now > 1:
            return paid_until - now - 1
        self._paid_until.put(session_id, paid_until + messages / self._rate, 1)
        return 0
