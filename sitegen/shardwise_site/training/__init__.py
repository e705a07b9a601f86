"""What the subject of training adds to the generator."""
