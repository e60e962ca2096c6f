"""Speed and memory, as ratios from one run. Each part gives rows of what, measured and target."""
