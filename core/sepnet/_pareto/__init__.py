"""The geometry of trade-offs: rays, phi, dominance and hypervolume."""
