"""A decoder-only checkpoint as GGUF, for llama.cpp and Ollama."""
