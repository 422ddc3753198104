"""Models, corpora, versions, requests and jobs in Redis. Nothing else in Geiton talks to it."""
