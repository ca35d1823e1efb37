"""A Proposal, from its approval to its clean-up."""
