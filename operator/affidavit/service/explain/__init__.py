"""What is in an object's way, and who can clear it."""
