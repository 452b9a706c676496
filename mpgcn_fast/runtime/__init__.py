"""Model files, plans and the Recognizer. Nothing here imports torch."""
