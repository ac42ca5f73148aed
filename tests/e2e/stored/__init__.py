"""Tables as a release stored them."""
