"""Render report sections as figures and HTML. This package fits no models."""
