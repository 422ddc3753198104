"""Celery workers, which run the jobs that are recorded in Redis."""
