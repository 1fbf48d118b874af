"""What the index's words say of a query's words: their forms, their stop words and their typos."""
