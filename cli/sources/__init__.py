"""Where `feed` and `up` take records from: files, live streams and the demo."""
