"""The release of ompibuild."""

__version__ = "0.2.0"
