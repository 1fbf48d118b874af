"""HTML as Markdown. turbohtml writes it, after a clean-up of what it would write wrongly or as raw HTML."""
