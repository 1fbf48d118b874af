"""What `report` and the dashboard say of URLs that a login keeps back."""

from crawlerd.model.reasons import Reason

ADVICE = {
    Reason.NO_SESSION.value: "crawlerd cannot sign in, so these wait. `crawlerd status` says why, and what to do.",
    Reason.CLOSED.value: "The sign-in works, but these are closed to its user. They may need another account.",
}
LABELS = {Reason.NO_SESSION.value: "Cannot sign in", Reason.CLOSED.value: "Closed to the signed-in user"}
