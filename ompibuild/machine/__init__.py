"""What this machine has: toolkits, driver, compilers, UCX and resources."""
