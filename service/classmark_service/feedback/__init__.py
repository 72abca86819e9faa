"""Takes feedback and sampled texts, and writes them to the store."""
