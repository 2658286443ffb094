"""Times Tenon beside its peers and the limit of the memory. Start it with bench/run."""
