"""Everything that needs torch: networks, training data, the trainer and the exporter."""
