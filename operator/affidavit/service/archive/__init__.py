"""What an archive answers. None of it needs a cluster."""
