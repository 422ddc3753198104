"""Label Studio: the ML backend that it calls, and the connector that calls it."""
