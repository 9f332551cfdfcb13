"""`Backbone` and its blocks, and the Gaussian layers that two wings share."""
