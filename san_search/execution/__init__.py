"""How trainings get run: Ray's session, resources, the Tune run and retries."""
