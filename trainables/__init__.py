"""What runs on Ray's workers: the Tune adapter around any trainer."""
