"""Wires logins to the operations, which know only that an origin may wait for a session."""

from collections.abc import Iterable
from pathlib import Path

from crawlerd.features.login import advice
from crawlerd.features.login.states import LOGINS_FOLDER, LoginStates
from crawlerd.model.results import Row
from crawlerd.plugins.protocols.credentials import origins_with_logins
from crawlerd.settings.schema import Settings

ADVICE = advice.ADVICE
LABELS = advice.LABELS
FOLDER = LOGINS_FOLDER  # In the crawl directory.


def status(directory: Path, settings: Settings) -> Row:
    """The part of `status` that names the origins that wait. Any thread may call this."""
    states = LoginStates(directory)
    troubles = {
        origin: states.get(origin).trouble for origin in origins_with_logins(settings.fetch.credentials)
    }
    rows = [{"origin": origin, "reason": trouble} for origin, trouble in troubles.items() if trouble]
    return {"logins": rows} if rows else {}


def merged_status(rows: Iterable[Row]) -> Row:
    """Shards on one machine all know of each origin that waits."""
    by_origin = {login["origin"]: login for row in rows for login in row.get("logins", ())}
    return {"logins": list(by_origin.values())} if by_origin else {}


def troubles_in(status: Row) -> list[str]:
    return [f"the sign-in to {login['origin']} fails" for login in status.get("logins", ())]


def allow_new_tries(directory: Path, host: str) -> bool:
    """Returns whether any origin of the host was waiting."""
    return LoginStates(directory).forget(host)
