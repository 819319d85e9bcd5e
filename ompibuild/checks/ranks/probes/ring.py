"""The links that a ping-pong walks. Kept apart so that the judge can import it without NumPy."""


def ring_links(ranks: int) -> "list[tuple[int, int]]":
    return [(rank, (rank + 1) % ranks) for rank in range(ranks if ranks > 2 else ranks - 1)]
