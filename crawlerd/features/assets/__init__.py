"""Assets: the styles, scripts, images and fonts that pages need.

An asset has a record like any other URL. A URL has one of three roles, which `CrawlDatum.role` gives:

- A *page* has been linked to, or named by the operator.
- An *asset* is only needed by pages. It may lie outside the scope. The scoring chain, the reducer's other
  hooks and the followers never see it, and whatever it names or redirects to is an asset too.
- A URL that is *both* is read as a page if a parser can read it, and is otherwise stored as an asset.

Whatever a page needs waits in its host's own lane for assets, which no page budget limits.
"""
