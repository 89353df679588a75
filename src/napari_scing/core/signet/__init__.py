"""The steps of SIGNET."""
