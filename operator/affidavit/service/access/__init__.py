"""Effective access: who can do what, by which path, and on whose word."""
