"""What a training is: text classification, or the user's own function."""
