"""A rig made of software, for trying the product and for tests."""
