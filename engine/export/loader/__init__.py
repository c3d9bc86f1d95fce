"""What a loader needs of a plan: addresses to patch, variables and parts."""
