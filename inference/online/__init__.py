"""Online learning, and the reweighting of draws that active learning shares with it."""

__all__: list[str] = []
