"""From response bytes to title, text and links."""
