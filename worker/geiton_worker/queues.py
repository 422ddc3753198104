"""The queues. Each has its own workers, so that answers and tagging never wait for training."""

from geiton.server.storage.kinds import QUEUES

__all__ = ["QUEUES"]
