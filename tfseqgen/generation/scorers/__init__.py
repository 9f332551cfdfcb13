"""Reward models and discriminators: a backbone under a head that gives a number."""
