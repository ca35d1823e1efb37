"""Taking a leaver's access away: `plan` shows it, `acting` does it, and `remains` says what a read still shows."""
