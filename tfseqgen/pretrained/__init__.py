"""Reading and writing the checkpoints of Transformers, with neither it nor PyTorch."""
