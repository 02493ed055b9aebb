"""Judge models: by their evidence, by held-out data, and by the graphs that they generate."""
