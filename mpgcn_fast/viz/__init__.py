"""Pictures. They use no pyplot state and need no screen."""
