"""What a corpus is about, before anyone has labelled it."""
