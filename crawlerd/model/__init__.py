"""The records, their life cycle, the errors and the answers of operations. No I/O."""
