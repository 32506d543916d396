"""Everything around the training loop: set-up, resuming, the run folder, checkpoints and reports."""
