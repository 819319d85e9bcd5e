"""One file a command. Only this package prints."""
