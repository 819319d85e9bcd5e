"""The catalogue of failures, and the matcher that finds them in anyone's log."""
