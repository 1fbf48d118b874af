"""All that a search has to say beside its hits, as plain lines for a terminal or an assistant."""

from crawlerd.model.results import Results


def notes_on(results: Results, after_correction: str = "") -> list[str]:
    """`after_correction` ends the note on a corrected query, and may say how to search as typed."""
    notes = [f"A filter was searched for as text: {problem}" for problem in results.bad_filters]
    if results.corrected:
        notes.append(f"Searched for: {results.corrected}{after_correction}")
    if results.missing:
        notes.append(f"No page has: {', '.join(results.missing)}")
    if results.excluded:
        notes.append(f"Left out the pages with: {', '.join(results.excluded)}")
    if results.outside_content:
        notes.append("Found outside the pages' main content, such as in a menu or a footer.")
    return [*notes, *results.notes]
