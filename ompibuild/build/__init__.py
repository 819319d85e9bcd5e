"""From options to an install: plan, build, stage, put in place."""
