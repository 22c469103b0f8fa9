"""What every verb shares: the record and seal, keyed random numbers, checks, the bridge."""
