"""Run and resume tasks."""
