"""Recognise bacterial vaginosis from vaginal microbiome tables."""
