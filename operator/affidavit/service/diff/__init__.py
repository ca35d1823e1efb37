"""Desired and observed, side by side."""
