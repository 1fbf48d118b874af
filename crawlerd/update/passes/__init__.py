"""Background passes that read only the records which a change of the scope or of the bans concerns."""
