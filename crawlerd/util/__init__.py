"""What any program needs: threads, timeouts, logs and words."""
