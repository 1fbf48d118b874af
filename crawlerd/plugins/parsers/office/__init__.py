"""Office documents and EPUB books. anydoc reads them, and one module for each family of formats makes up for its gaps."""
