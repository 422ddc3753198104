"""State that the workers and the service share. The library never imports it."""
