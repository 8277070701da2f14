"""One module per file format, each with a sniffer and a reader."""
