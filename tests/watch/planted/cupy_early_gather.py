"""A kernel writes the array that Allgather is to fill; mended, it writes another."""

from planted import fill_slowly, mended, world, zeros

part, whole, other = zeros(), zeros(2048), zeros()
fill_slowly(other if mended else whole)
world.Allgather(part, whole)  # FAULT
