"""Decoding, detection and tracking. This needs the extra `[video]`, which it imports on use."""
