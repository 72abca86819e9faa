"""The research methods, each with a command or a builder of its own."""
