"""The first screen of a report, and the sections that reviewers require (TRIPOD+AI, STORMS)."""
