"""Describe a cohort: quality control, composition, prevalence and time courses. Labels are optional."""
