"""The ways of knowing which colour each of a camera's frames was taken through."""
