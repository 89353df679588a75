"""Settings, declared once: one frozen model a step."""
