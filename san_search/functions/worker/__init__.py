"""What runs on a worker: the trainers around the user's code, and the process in which that code runs."""
