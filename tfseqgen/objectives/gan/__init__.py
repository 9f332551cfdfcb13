"""Training against a discriminator: the objective, and the discriminator's side of it."""
