"""The annotation loop on a store: asking, claiming, answering, and recording labels."""
