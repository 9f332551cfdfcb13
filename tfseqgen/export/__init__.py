"""One module for each format that a generator leaves in. `Generator.export` calls them."""
