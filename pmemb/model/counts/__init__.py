"""Token ids to pair counts."""
