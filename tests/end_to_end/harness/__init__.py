"""What the end-to-end tests drive the warmgate binary with. It shares no code with the binary."""
