"""One subject a file. Each function takes a Job and yields its findings."""
