"""What HTML's tags mean for a page's text."""

# Each of these starts a new paragraph.
BLOCKS = frozenset(
    """address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre search section summary
    table tbody tfoot thead tr ul""".split()  # noqa: SIM905
)
# Each of these starts a new word.
SPACED = frozenset("button img input optgroup option select td text textarea th".split())  # noqa: SIM905
# A browser does not show the text in these.
UNSEEN = frozenset("script style title desc iframe noframes noembed datalist".split())  # noqa: SIM905
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
