"""Reads, checks and prints users' YAML, with no cluster."""
