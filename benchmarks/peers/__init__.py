"""The tools that classmark is measured against, each set up to do its best."""
