"""Decision lists, and word senses from a few cue words."""
