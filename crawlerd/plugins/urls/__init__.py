"""URLs: normalising, filtering, scope and seed lists."""
