"""Runs in containers: the Compose file, and what it mounts."""
