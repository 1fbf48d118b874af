"""An HTML page's main content as Markdown."""
