"""Where source code and CUDA headers come from: the release table, downloads, unpacking."""
