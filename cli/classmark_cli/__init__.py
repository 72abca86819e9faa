"""The `classmark` command: parse, call, print."""
