"""Documents that are XML in a zip file. Each format's reader fills one `blocks.Document`."""
