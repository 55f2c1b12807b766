"""Live colour night vision: the pipeline, files, lab measurements, window and command line."""
