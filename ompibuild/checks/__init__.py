"""The checks behind `ompibuild verify`."""
