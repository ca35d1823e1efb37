"""Self-service: each AccessRequest becomes a DesiredState beside its Offer, and is told what becomes of that."""
