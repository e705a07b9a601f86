"""What a step of Trainer holds and moves."""
