"""The logins' part of `status`, and what `report` and the dashboard say of URLs that a login keeps back."""

from collections.abc import Iterable
from pathlib import Path

from crawlerd.features.login.states import LoginStates
from crawlerd.model.reasons import Reason
from crawlerd.model.results import Row
from crawlerd.plugins.protocols.credentials import origins_with_logins
from crawlerd.settings.schema import Settings

ADVICE = {
    Reason.NO_SESSION.value: "crawlerd cannot sign in, so these wait. `crawlerd status` says why, and what to do.",
    Reason.CLOSED.value: "The sign-in works, but these are closed to its user. They may need another account.",
}
LABELS = {Reason.NO_SESSION.value: "Cannot sign in", Reason.CLOSED.value: "Closed to the signed-in user"}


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
