"""What is written about DesiredStates, policies and systems: their status, and Findings."""
