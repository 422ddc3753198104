"""The REST API of UDPipe, so that its clients need only another address."""
