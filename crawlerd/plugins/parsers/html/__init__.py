"""HTML and XHTML: the parser, and the parse filters that read its tree. Only parse workers load these."""
