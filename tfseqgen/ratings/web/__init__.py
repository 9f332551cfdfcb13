"""A page on which several people rate replies at once."""
