"""Which bytes of which logs are new: identity, rotation and checkpoints."""
