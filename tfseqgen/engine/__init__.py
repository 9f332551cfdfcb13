"""`fit`, checkpoints, replicas and workers: the base of every model that trains."""
