"""`affidavit build`: a workspace of CSV files and TOML models, turned into DesiredStates."""
