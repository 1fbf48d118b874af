"""The webhooks' part of `status`, and the same in words."""

from collections.abc import Iterable

from crawlerd.model.results import Row


def status_of(rows: Iterable[Row]) -> Row:
    named = sorted((row for row in rows if row["name"]), key=lambda row: row["name"])
    return {"webhooks": named} if named else {}


def merged_status(statuses: Iterable[Row]) -> Row:
    """Each shard sends the events of its own pages."""
    merged: dict[str, Row] = {}
    for row in (row for status in statuses for row in status.get("webhooks", ())):
        whole = merged.setdefault(row["name"], {})
        for key, value in row.items():
            whole[key] = whole.get(key, 0) + value if isinstance(value, int) else whole.get(key) or value
    return status_of(merged.values())


def troubles_in(status: Row) -> list[str]:
    return [
        f"{row['name']} is failing" if row.get("error") else f"{row['name']} refuses some events"
        for row in status.get("webhooks", ())
        if row.get("error") or row["refused"]
    ]


def in_words(row: Row) -> str:
    sent = f"{row['sent']:,} sent, " if "sent" in row else ""
    text = f"{row['name']}: {sent}{row['waiting']:,} waiting."
    if row.get("error"):
        text += f" It is failing: {row['error']}."
    if row["refused"]:
        text += (
            f" It has refused {row['refused']:,}, such as {row['refused_example']}."
            " Each is tried again, and holds back only its own URL."
        )
    return text
