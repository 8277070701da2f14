"""Write a panel's specification for a laboratory."""
