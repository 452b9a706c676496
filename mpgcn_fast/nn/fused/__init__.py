"""Training's fused ops: native passes between matrix products, registered with torch.library."""
