"""Training. `mpgcn_fast.train.trainer.train` is the entry point."""
