"""Write and open run directories."""
