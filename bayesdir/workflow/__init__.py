"""What every fit can do, and all that needs no more than that: comparing and checking."""
