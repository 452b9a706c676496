"""GIRN: relations between pairs of joints. docs/models.md says what is reconstructed."""
