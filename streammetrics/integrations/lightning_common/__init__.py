"""The callback that `lightning` and `pytorch_lightning` share. Nothing here imports either."""
